"""All that one piece of Python may call. Where helpers share a name, its imports decide."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial, wraps
from typing import Any

from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteLayout,
    CuteTensor,
    Pointer,
    domain_of,
)
from tilescope.dialects.cute.algebra.slicing import moved
from tilescope.dialects.cute.atoms.atom import TiledCopy, TiledMma
from tilescope.dialects.cute.atoms.names import with_atoms
from tilescope.dialects.cute.atoms.partition import with_partitions
from tilescope.dialects.cute.dsl import (
    copies,
    epilogue,
    machine,
    members,
    memory,
    mma,
    scales,
    schedulers,
    shared,
    slices,
    transfers,
    values,
    views,
)
from tilescope.dialects.cute.dsl.values import ElementType, Functions, LayoutEnum, pythonic
from tilescope.dialects.cute.python import PYTHON
from tilescope.dialects.document import Options
from tilescope.dialects.jit import carrying
from tilescope.errors import CannotTell
from tilescope.interpreter import standard
from tilescope.interpreter.calls import Builtin
from tilescope.interpreter.modules import Modules, imported
from tilescope.interpreter.values import Failed, Free, Vocabulary, symbolic, tolerant
from tilescope.syntax.arithmetic import compute

_MODELLED = r"(?:cutlass(?!\.utils\.(?:mixed_input|gemm\.sm100))|pycute|tensor_layouts|torch)\b"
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
    "quack.layout_utils": views.QUACK,
}
_NAMESPACES = (
    *_MODULES,
    "nvgpu",
    "cpasync",
    "utils",
    "arch",
    "base_dsl",
    "cutlass_dsl",
    "memory",
    "runtime",
    "tensor_utils",
    "copy",
    "mma",
)
_CARRIED = TiledMma | TiledCopy | schedulers.TileScheduler | schedulers.WorkTile
_OURS = re.compile(r"cutlass(?!.*experimental)|math|pycute|tensor_layouts")
_CLASSES = {
    "Tensor": CuteTensor,
    "Layout": CuteLayout,
    "ComposedLayout": Composed,
    "Pointer": Pointer,
}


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


def _size_in_bytes(dtype: Any, layout: Any) -> int:
    count = 0 if layout is None else domain_of(layout).cosize
    return -(-count * values.expected(ElementType, dtype).width // 8)


def _is_instance(kind: Builtin, value: Any) -> bool:
    if kind.name not in _CLASSES:
        raise CannotTell(f"whether this is a {kind.name} is not followed")
    return isinstance(value, _CLASSES[kind.name])


@tolerant
def _operate(symbol: str, operands: tuple[Any, ...]) -> Any:
    if symbol == "+" and len(operands) == 2 and isinstance(operands[0], Pointer):
        return moved(*operands)
    if any(isinstance(operand, Failed | Free) for operand in operands):
        return NotImplemented
    if symbol in ("<", "<=", ">", ">=") and all(isinstance(x, machine.Arch) for x in operands):
        return compute(symbol, tuple(arch.number for arch in operands), python=True)
    assert PYTHON.operate
    return PYTHON.operate(symbol, operands)


def _without_locations(functions: Functions) -> Functions:
    """Nearly every call of the DSL takes `loc` and `ip`, which only place it in the IR."""

    def plain_call(function: Any) -> Any:
        @wraps(function)
        def run(*values: Any, loc: Any = None, ip: Any = None, **named: Any) -> Any:
            return function(*values, **named)

        return run

    return {name: plain_call(function) for name, function in functions.items()}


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
    **slices.FUNCTIONS,
    **transfers.FUNCTIONS,
    **{name: symbolic(lambda value: value) for name in ("const_expr", "make_warp_uniform")},
    "assume": symbolic(lambda src, divby=None: src),
    **views.FUNCTIONS,
    **{name: _elsewhere(name, "the DSL's compiler") for name in ("Tensor", "Pointer")},
    "size_in_bytes": _size_in_bytes,
    "range": lambda *bounds, **_: standard.PYTHON.functions["range"](*bounds),
    "range_constexpr": lambda *bounds: standard.PYTHON.functions["range"](*bounds),
    "is_major": pythonic(
        lambda mode, stride: tuples.leaves(tuples.at_path(stride, [mode]))[0] == 1, "mode", "stride"
    ),
    "repeat": lambda x, n: x if n == 1 else (x,) * len(standard.PYTHON.functions["range"](n)),
    "repeat_like": lambda x, target: tuples.map_leaves(lambda _: x, target),
}


def dsl_vocabulary(text: str, options: Options) -> Vocabulary:
    base, modules = with_atoms(PYTHON), Modules(text, _MODELLED)
    functions = {**base.functions, **_FUNCTIONS, **machine.functions(options)}
    own_methods: dict[type, Functions] = {
        ElementType: {"()": values.number},
        LayoutEnum: _OF_ORDER,
        values.MajorModes: {"()": lambda _, name: values.OperandMajorMode(name.upper())},
        Builtin: {"__instancecheck__": _is_instance},
        **machine.METHODS,
        **schedulers.METHODS,
    }
    own_attributes: dict[type, Functions] = {
        ElementType: {"width": lambda kind: kind.width},
        **machine.ATTRIBUTES,
        **schedulers.ATTRIBUTES,
        values.MajorModes: {
            x.name: partial(lambda mode, _: mode, x) for x in values.OperandMajorMode
        },
        scales.BasicChunk: {"layout": lambda chunk: chunk.layout},
    }
    # What the C++ has as a method may be a property here.
    shared_methods = {
        kind: {name: f for name, f in own.items() if name not in members.ATTRIBUTES.get(kind, {})}
        for kind, own in base.methods.items()
    }
    whole = replace(
        base,
        functions=_without_locations(_by_imports(modules.texts, functions)),
        constants={
            **values.CONSTANTS,
            **copies.CONSTANTS,
            **memory.CONSTANTS,
            **shared.CONSTANTS,
            **schedulers.classes(modules.texts),
        },
        methods=_merged(
            shared_methods,
            members.METHODS,
            copies.METHODS,
            memory.METHODS,
            slices.METHODS,
            own_methods,
        ),
        attributes=_merged(
            base.attributes,
            members.ATTRIBUTES,
            copies.ATTRIBUTES,
            memory.ATTRIBUTES,
            transfers.ATTRIBUTES,
            own_attributes,
        ),
        namespaces={*base.namespaces, *_NAMESPACES},
        fallback=machine.arch_named,
        operate=_operate,
        traces=True,
        partial_tuples=True,
    )
    return carrying(with_partitions(whole, pythonic), modules.linked, _CARRIED)
