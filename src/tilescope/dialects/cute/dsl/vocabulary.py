"""All that one piece of Python may call. Helpers share names, so its imports decide which is meant.

>>> modules = imported("import cutlass.utils.hopper_helpers as h\\nfrom quack import (a, b as c)")
>>> modules["h"], modules["c"]
('cutlass.utils.hopper_helpers', 'quack.b')
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import Pointer, domain_of
from tilescope.dialects.cute.algebra.slicing import advanced
from tilescope.dialects.cute.atoms.names import with_atoms
from tilescope.dialects.cute.atoms.partition import with_partitions
from tilescope.dialects.cute.dsl import atoms, epilogue, memory, scales, shared, values
from tilescope.dialects.cute.dsl.values import ElementType, Functions, LayoutEnum, pythonic
from tilescope.dialects.cute.python import PYTHON
from tilescope.dialects.document import Options
from tilescope.errors import CannotTell, Missing
from tilescope.interpreter import standard
from tilescope.interpreter.values import Free, Vocabulary, integer, symbolic, tolerant

_SM90 = {**atoms.SM90, **shared.SM90, **epilogue.SM90}
_SM100 = {**atoms.SM100, **shared.SM100, **epilogue.SM100}
# By the last word of a module's name, or what people import it as.
_MODULES: dict[str, Functions] = {
    **dict.fromkeys(["hopper_helpers", "sm90", "sm90_utils"], _SM90),
    **dict.fromkeys(["blackwell_helpers", "sm100", "sm100_utils"], _SM100),
    "warp": atoms.WARP,
    "warpgroup": atoms.WARPGROUP,
    "tcgen05": atoms.TCGEN05,
}
_QUACK: dict[str, Functions] = {
    "quack.copy_utils": atoms.QUACK_COPY,
    "quack.sm90_utils": shared.QUACK_SM90,
    "quack.layout_utils": memory.QUACK_LAYOUT,
}
_NAMESPACES = (*_MODULES, "nvgpu", "cpasync", "utils", "arch", "memory", "runtime", "tensor_utils")
_IMPORT = re.compile(
    r"^[ \t]*(?:from[ \t]+(?P<package>[\w.]+)[ \t]+)?import[ \t]+(?P<names>\([^()]*\)|[^\n;]*)",
    re.M,
)
_RUN_TIME = ("warp_idx", "lane_idx", "block_idx_in_cluster")
_SHARED_KIB = {"sm_80": 164, "sm_86": 100, "sm_89": 100, "sm_120": 100} | dict.fromkeys(
    ["sm_90", "sm_100", "sm_103"], 228
)


def imported(text: str) -> dict[str, str]:
    """The full name of each thing that `text` imports."""
    found = {}
    for statement in _IMPORT.finditer(text):
        names = re.sub(r"#.*", "", statement["names"])
        for name, alias in re.findall(r"([\w.]+)(?:\s+as\s+(\w+))?", names):
            found[alias or name] = ".".join(filter(None, [statement["package"], name]))
    return found


def _members(path: str) -> Functions:
    is_vendors = path.startswith("cutlass.") and ".gemm." not in path
    return _MODULES.get(path.rpartition(".")[2], {}) if is_vendors else _QUACK.get(path, {})


def _elsewhere(name: str, module: str) -> Any:
    @tolerant
    def refuse(*values: Any, **named: Any) -> Any:
        raise CannotTell(f"{name} is defined in {module}, which is not read")

    return refuse


def _by_imports(text: str, functions: Functions) -> Functions:
    """`functions`, and those whose meaning depends on the module that they are taken from."""
    found = {f"{word}.{name}": f for word, own in _MODULES.items() for name, f in own.items()}
    found = {**_SM90, **_SM100, **functions, **found}  # `cutlass.utils` has sm100's.
    modules = imported(text)
    if any(path.startswith("cutlass") for path in modules.values()):
        for alias, name in set(re.findall(r"(?<![\w.])(\w+)\.(\w+)\(", text)):
            path = modules.get(alias, "cutlass")
            if name in found and not re.match(r"cutlass(?!.*experimental)|math", path):
                found[f"{alias}.{name}"] = _elsewhere(name, path)
    for alias, path in modules.items():
        found |= {f"{alias}.{name}": function for name, function in _members(path).items()}
        module, _, name = path.rpartition(".")
        if function := _members(module).get(name):
            found[name] = function
    return found


def _capacity(options: Options, compute_capability: Any = None) -> int:
    """The shared memory of a multiprocessor, less the KiB that the driver keeps."""
    name = compute_capability or (options.target and options.target.name)
    if not name:
        message = "the capacity of shared memory depends on the GPU"
        raise Missing(message, hint="name it, as in --target sm_100", option="target")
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
        for kind, members in table.items():
            found.setdefault(kind, {}).update(members)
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
    **atoms.FUNCTIONS,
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
    base = with_atoms(PYTHON)
    functions: Functions = {
        **base.functions,
        **_FUNCTIONS,
        "get_smem_capacity_in_bytes": partial(_capacity, options),
        "thread_idx": partial(_indices, options, "threadIdx"),
        "block_idx": partial(_indices, options, "blockIdx"),
        **{name: partial(_index, options, name) for name in _RUN_TIME},
    }
    own_methods: dict[type, Functions] = {ElementType: {"()": values.number}, LayoutEnum: _OF_ORDER}
    own_attributes = {
        ElementType: {"width": lambda kind: kind.width},
        scales.BasicChunk: {"layout": lambda chunk: chunk.layout},
    }
    whole = replace(
        base,
        functions=_by_imports(text, functions),
        constants={**values.CONSTANTS, **atoms.CONSTANTS, **memory.CONSTANTS, **shared.CONSTANTS},
        methods=_merged(base.methods, atoms.METHODS, memory.METHODS, own_methods),
        attributes=_merged(base.attributes, atoms.ATTRIBUTES, memory.ATTRIBUTES, own_attributes),
        namespaces={*base.namespaces, *_NAMESPACES},
        operate=_operate,
        traces=True,
    )
    return with_partitions(whole, pythonic)
