"""All that one piece of Python may call. Where helpers share a name, its imports decide."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import Pointer, domain_of
from tilescope.dialects.cute.algebra.slicing import advanced
from tilescope.dialects.cute.atoms.names import with_atoms
from tilescope.dialects.cute.atoms.partition import with_partitions
from tilescope.dialects.cute.dsl import (
    copies,
    epilogue,
    members,
    memory,
    mma,
    scales,
    shared,
    values,
)
from tilescope.dialects.cute.dsl.modules import Modules, imported
from tilescope.dialects.cute.dsl.values import ElementType, Functions, LayoutEnum, pythonic
from tilescope.dialects.cute.python import PYTHON
from tilescope.dialects.document import Options
from tilescope.errors import CannotTell, Missing
from tilescope.interpreter import standard
from tilescope.interpreter.values import Free, Vocabulary, integer, symbolic, tolerant

_SM90 = {**mma.SM90, **shared.SM90, **epilogue.SM90}
_SM100 = {**mma.SM100, **shared.SM100, **epilogue.SM100}
# By the last word of a module's name, or what people import it as.
_MODULES: dict[str, Functions] = {
    **dict.fromkeys(["hopper_helpers", "sm90", "sm90_utils"], _SM90),
    **dict.fromkeys(["blackwell_helpers", "sm100", "sm100_utils"], _SM100),
    "warp": mma.WARP,
    "warpgroup": mma.WARPGROUP,
    **dict.fromkeys(["tcgen05", "tcgen05.mma"], mma.TCGEN05),
}
_QUACK: dict[str, Functions] = {
    "quack.copy_utils": copies.QUACK_COPY,
    "quack.sm90_utils": shared.QUACK_SM90,
    "quack.layout_utils": memory.QUACK_LAYOUT,
}
_NAMESPACES = (
    *_MODULES,
    "nvgpu",
    "cpasync",
    "utils",
    "arch",
    "memory",
    "runtime",
    "tensor_utils",
    "copy",
    "mma",
)
_OURS = re.compile(r"cutlass(?!.*experimental)|math|pycute|tensor_layouts")
_BY_AXIS = {
    "thread_idx": "threadIdx",
    "block_idx": "blockIdx",
    "block_dim": "blockDim",
    "grid_dim": "gridDim",
    "cluster_idx": "clusterIdx",
    "cluster_dim": "clusterDim",
    "block_in_cluster_idx": "blockInClusterIdx",
}
_RUN_TIME = ("warp_idx", "lane_idx", "block_idx_in_cluster")
_SHARED_KIB = {"sm_80": 164, "sm_86": 100, "sm_89": 100, "sm_120": 100} | dict.fromkeys(
    ["sm_90", "sm_100", "sm_103"], 228
)


def _members(path: str) -> Functions:
    is_vendors = path.startswith("cutlass.") and ".gemm." not in path
    return _MODULES.get(path.rpartition(".")[2], {}) if is_vendors else _QUACK.get(path, {})


@lru_cache(maxsize=256)
def _elsewhere(name: str, module: str) -> Any:
    @tolerant
    def refuse(*values: Any, **named: Any) -> Any:
        raise CannotTell(f"{name} is defined in {module}, which is not read")

    return refuse


def _by_imports(texts: Sequence[str], functions: Functions) -> Functions:
    """`functions`, and those whose meaning depends on the module that they are taken from."""
    known = {f"{word}.{name}": f for word, own in _MODULES.items() for name, f in own.items()}
    known = {**_SM90, **_SM100, **functions, **known}  # `cutlass.utils` has sm100's.
    found: Functions = {}
    for text in texts:
        for name, function in _imported_functions(text, known).items():
            clashes = found.setdefault(name, function) is not function
            found[name] = _elsewhere(name, "two modules") if clashes else function
    return known | found


def _imported_functions(text: str, known: Functions) -> Functions:
    modules, found = imported(text), Functions()
    for alias, name in set(re.findall(r"(?<![\w.])(\w+)\.(\w+)\(", text)):
        path = modules.get(alias, "cutlass")
        if function := _members(path).get(name):
            found[f"{alias}.{name}"] = function
        elif name in known and "cutlass" in text and not _OURS.match(path):
            found[f"{alias}.{name}"] = _elsewhere(name, path)
    for path in modules.values():
        module, _, name = path.rpartition(".")
        if function := _members(module).get(name):
            found[name] = function
    return found


@dataclass(frozen=True)
class Arch:
    """The GPU that is traced for. Whether its name ends in `a` or `f` is not known."""

    number: int


def _arch(options: Options) -> Arch:
    if not options.target or not options.target.name.startswith("sm_"):
        message = "this depends on which NVIDIA GPU it is for"
        raise Missing(message, hint="name it, as in --target sm_100", option="target")
    return Arch(int(options.target.name[3:]))


def _capacity(options: Options, compute_capability: Any = None) -> int:
    """The shared memory of a multiprocessor, less the KiB that the driver keeps."""
    name = compute_capability or f"sm_{_arch(options).number}"
    if name not in _SHARED_KIB:
        raise CannotTell(f"the capacity of shared memory on {name} is not known")
    return (_SHARED_KIB[name] - 1) * 1024


def _size_in_bytes(dtype: Any, layout: Any) -> int:
    count = 0 if layout is None else domain_of(layout).cosize
    return -(-count * values.expected(ElementType, dtype).width // 8)


def _index(options: Options, name: str) -> Any:
    """`thread_idx()` and its kin. One that is not given is asked for where it matters."""
    given = options.defines.get(name)
    return given if isinstance(given, int) else Free((name,))


def _indices(options: Options, name: str) -> tuple[Any, ...]:
    return tuple(_index(options, f"{name}.{axis}") for axis in "xyz")


def _operate(symbol: str, operands: tuple[Any, ...]) -> Any:
    if symbol == "+" and len(operands) == 2 and isinstance(operands[0], Pointer):
        return advanced(operands[0], integer(operands[1], "an offset"))
    assert PYTHON.operate
    return PYTHON.operate(symbol, operands)


def _merged(*tables: Mapping[type, Mapping[str, Any]]) -> dict[type, Functions]:
    found: dict[type, Functions] = {}
    for table in tables:
        for kind, own in table.items():
            found.setdefault(kind, {}).update(own)
    return found


_OF_ORDER: Functions = {
    **dict.fromkeys(["mma_major_mode", "sm90_mma_major_mode"], lambda order: order.major),
    **{
        f"is_{mode}_major_{operand}": partial(lambda wanted, order: order is wanted, order)
        for operand, modes in {"a": "mk", "b": "nk", "c": "mn"}.items()
        for mode, order in zip(modes, LayoutEnum, strict=True)
    },
}
_FUNCTIONS: Functions = {
    **copies.FUNCTIONS,
    **mma.FUNCTIONS,
    **memory.FUNCTIONS,
    **scales.FUNCTIONS,
    **shared.FUNCTIONS,
    **{name: symbolic(lambda value: value) for name in ("const_expr", "make_warp_uniform")},
    "assume": symbolic(lambda src, divby=None: src),
    "size_in_bytes": _size_in_bytes,
    "range_constexpr": lambda *bounds: standard.PYTHON.functions["range"](*bounds),
    "is_major": pythonic(
        lambda mode, stride: tuples.leaves(tuples.at_path(stride, [mode]))[0] == 1, "mode", "stride"
    ),
    "repeat": lambda x, n: x if n == 1 else (x,) * len(standard.PYTHON.functions["range"](n)),
    "repeat_like": lambda x, target: tuples.map_leaves(lambda _: x, target),
}


def dsl_vocabulary(text: str, options: Options) -> Vocabulary:
    base, modules = with_atoms(PYTHON), Modules(text)
    functions: Functions = {
        **base.functions,
        **_FUNCTIONS,
        "get_smem_capacity_in_bytes": partial(_capacity, options),
        **{f"{x}._get_dsl": partial(_arch, options) for x in ("BaseDSL", "CuTeDSL")},
        **{call: partial(_indices, options, name) for call, name in _BY_AXIS.items()},
        **{name: partial(_index, options, name) for name in _RUN_TIME},
    }
    own_methods: dict[type, Functions] = {
        ElementType: {"()": values.number},
        LayoutEnum: _OF_ORDER,
        Arch: {"get_arch_enum": lambda arch: arch},
    }
    own_attributes: dict[type, Functions] = {
        ElementType: {"width": lambda kind: kind.width},
        Arch: {"major": lambda arch: arch.number // 10, "minor": lambda arch: arch.number % 10},
        scales.BasicChunk: {"layout": lambda chunk: chunk.layout},
    }
    whole = replace(
        base,
        functions=_by_imports(modules.texts, functions),
        constants={**values.CONSTANTS, **copies.CONSTANTS, **memory.CONSTANTS, **shared.CONSTANTS},
        methods=_merged(base.methods, members.METHODS, copies.METHODS, memory.METHODS, own_methods),
        attributes=_merged(
            base.attributes,
            members.ATTRIBUTES,
            copies.ATTRIBUTES,
            memory.ATTRIBUTES,
            own_attributes,
        ),
        namespaces={*base.namespaces, *_NAMESPACES},
        operate=_operate,
        linked=modules.linked,
        traces=True,
    )
    return with_partitions(whole, pythonic)
