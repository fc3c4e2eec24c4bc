"""What Gluon text may call and name."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial, wraps
from typing import Any

from tilescope.core.dtypes import DType
from tilescope.dialects.gluon import buffers, elements, layouts, tensors
from tilescope.dialects.gluon.layouts import LayoutClass
from tilescope.dialects.gluon.values import (
    Allocated,
    Descriptor,
    Distributed,
    MadeLayout,
    Shaped,
    TakenLayout,
    encoding_of,
    is_layout,
    why_unknown,
)
from tilescope.dialects.jit import carrying
from tilescope.dialects.triton.encodings.constructors import CONSTRUCTORS, UNDECIDED, construct
from tilescope.dialects.triton.encodings.encoding import Encoding
from tilescope.errors import CannotTell, Error, Missing, Span
from tilescope.interpreter.callers import SETTING
from tilescope.interpreter.modules import Modules
from tilescope.interpreter.standard import PYTHON
from tilescope.interpreter.values import (
    Callback,
    Vocabulary,
    integer,
    symbolic,
    tolerant,
)
from tilescope.ir.bits import bit_count
from tilescope.syntax import tree

NAMESPACES = (
    "gl", "ttgl", "tl", "triton", "experimental", "gluon", "language", "amd", "nvidia", "ampere",
    "hopper", "blackwell", "rubin", "cdna3", "cdna4", "cdna5", "rdna3", "rdna4", "gfx1250",
    "mbarrier", "tma", "tdm", "async_copy", "torch",
)  # fmt: skip
TRANSPARENT = ("constexpr", "static_print", "print")
DESCRIPTORS = ("TensorDescriptor", "TensorDescriptorIm2Col")
LAUNCH_DEFAULTS = {"num_warps": 4, "num_ctas": 1}

_MODELLED = r"(?:triton|torch)\b|.*\.strip_annotate$"
"""Imports that are not opened. The last is a decorator that is known to change nothing."""
_LANGUAGE = re.compile(r"\blanguage as (\w+)")
_CHANGED_DESCRIPTOR = re.compile(r"(?<!\bself)\.(?:layout|block_shape) *=(?!=)")
_CHANGED_FIELD = re.compile(
    r"(?<!\w)(\w*+)(?<!\bself)\.(?:\w{3,6}_bases|size_per_thread|threads_per_warp|warps_per_cta)"
    r"(?:(?:\[[^]\n]*+\])++ *+[-+*/]{0,2}=(?!=)|\.(?:append|extend|insert|pop|reverse|sort)\()"
)
_DEEP_COPY = re.compile(r"\b(\w++) *+= *+(?:copy\.)?deepcopy\(")
_CARRIED = Distributed | Allocated | Descriptor | Missing
"""What cannot change its type in a compiled loop; and what may turn out to be one of those."""
_ON_TENSORS = ("+", "-", "*", "/", "//", "%", "&", "|", "^", "~", "<<", ">>", "<", "<=", ">", ">=")


def vocabulary(
    text: str, dtype: DType | None, defined: Collection[str], setting: buffers.Setting
) -> Vocabulary:
    modules = Modules(text, _MODELLED)
    changed = next(filter(None, map(_changed_field, modules.texts)), None)

    def called(kind: LayoutClass, /, *positional: Any, **keywords: Any) -> Encoding:
        if kind.name in layouts.FAMILIES:
            raise Error(f"{kind.name} is only the base of the layout classes")
        if changed:
            raise CannotTell("a change to a layout's own lists is not followed", changed)
        given = {key: _unshaped(value) for key, value in keywords.items()}
        return construct(kind.name, list(map(_unshaped, positional)), given, dtype)

    # `gl.max` is not Python's, and a bare `num_warps` or `load` is more likely a variable.
    of_gl: dict[str, Callback] = {
        **_tolerating(tensors.VIEWS | tensors.KEEPERS),
        **{name: partial(setting, name) for name in LAUNCH_DEFAULTS},
        "range": _counted,
        "tuple": symbolic(lambda items: tuple(items)),
    }
    prefixes = {"gl", "ttgl", "tl", *_LANGUAGE.findall("\n".join(modules.texts))}
    hosts: dict[str, Callback] = dict.fromkeys(DESCRIPTORS, buffers.descriptor)
    hosts |= {f"{name}.from_tensor": buffers.from_tensor for name in DESCRIPTORS}
    if any(map(_CHANGED_DESCRIPTOR.search, modules.texts)):
        hosts = dict.fromkeys(hosts, _changed_descriptor)
    classes = (*CONSTRUCTORS, *UNDECIDED, *layouts.FAMILIES)
    words = Vocabulary(
        functions={
            **{f"{prefix}.{name}": of_gl[name] for prefix in prefixes for name in of_gl},
            **{f"{prefix}.math.{name}": of_gl[name] for prefix in prefixes for name in of_gl},
            **_tolerating(tensors.MAKERS | tensors.INSTRUCTIONS | buffers.makers(setting) | hosts),
            **layouts.HELPERS,
            **dict.fromkeys(TRANSPARENT, symbolic(lambda value: value)),
            "make_cga_layout": layouts.make_cga_layout,
            "cdiv": lambda x, div: (integer(x) + integer(div) - 1) // div,
            "next_power_of_2": lambda n: 1 << bit_count(n) if integer(n) > 0 else 0,
            "map": lambda function, *lists: list(map(function, *lists)),
            "static_range": _counted,
            "str": elements.printed,
        },
        constants={
            **{name: LayoutClass(name) for name in classes},
            "pointer_type": elements.TypeClass(),
            "__name__": "__main__",
        },
        methods={
            LayoutClass: {
                "()": called,
                "__instancecheck__": layouts.is_instance,
                **{name: partial(_static, name) for name in layouts.STATIC_METHODS},
            },
            Distributed: _tolerating({**tensors.VIEWS, **tensors.KEEPERS, "[]": tensors.indexed}),
            Allocated: _tolerating(buffers.VIEWS | buffers.loads(setting)),
            **elements.METHODS,
        },
        attributes=_ATTRIBUTES,
        namespaces=NAMESPACES,
        fallback=elements.named,
        operate=_operate,
        calls=partial(_implied_calls, defined),
        pure=("jit",),
    )
    return carrying(words, modules.linked, _CARRIED)


def _changed_field(text: str) -> Span | None:
    copies = set(_DEEP_COPY.findall(text))  # Those are not followed, so nothing is made of one.
    changes = (found for found in _CHANGED_FIELD.finditer(text) if found[1] not in copies)
    return next((Span(text, *found.span()) for found in changes), None)


def _tolerating(functions: Mapping[str, Callback]) -> dict[str, Callback]:
    def marked(function: Callback) -> Callback:
        return tolerant(wraps(function)(lambda *given, **named: function(*given, **named)))

    return {name: marked(function) for name, function in functions.items()}


def _unshaped(value: Any) -> Any:
    return encoding_of(value) if is_layout(value) else value


def _static(name: str, kind: LayoutClass, /, *positional: Any, **keywords: Any) -> Any:
    owner, function = layouts.STATIC_METHODS[name]
    if kind.name != owner:
        raise Error(f"{name} belongs to {owner}, not to {kind.name}")
    return function(*positional, **keywords)


def _counted(*bounds: int, **_: Any) -> Any:
    return PYTHON.functions["range"](*bounds)


def _changed_descriptor(*_: Any, **__: Any) -> None:
    raise CannotTell(
        "this file assigns to a descriptor's layout or block_shape, as a pre_hook does"
    )


@tolerant
def _operate(symbol: str, operands: tuple[Any, ...]) -> Any:
    if any(isinstance(each, Distributed) for each in operands):
        is_known = symbol in _ON_TENSORS or symbol in ("==", "!=")
        return tensors.operated(symbol, operands) if is_known else NotImplemented
    if symbol == "+" and {type(each) for each in operands} == {list, tuple}:
        return [*operands[0], *operands[1]]  # In a kernel, both are Triton's tuple.
    if any(isinstance(each, elements.TypeName) for each in operands):
        raise Error("the letters of a type's name are not followed; compare the types")
    if symbol in ("==", "!="):
        if {type(each) for each in operands} == {list, tuple} and layouts.are_alike(*operands):
            hint = "write both as tuples"
            raise CannotTell("a list equals a tuple in a kernel, but not in Python", hint=hint)
        if all(isinstance(each, DType) for each in operands):
            return (len(set(map(elements.full_name, operands))) == 1) == (symbol == "==")
        if any(map(is_layout, operands)) and not any(map(why_unknown, operands)):
            return layouts.are_equal(*operands) == (symbol == "==")
    return NotImplemented


def _implied_calls(defined: Collection[str], call: tree.Call) -> Iterator[tree.Call]:
    """`kernel[grid](...)` calls the kernel, and `warp_specialize` each of its partitions."""
    span, base, keywords = call.span, call.base, dict(call.keywords)
    if isinstance(base, tree.Operator) and base.symbol == "[]":
        defaults = {} if "**" in keywords else LAUNCH_DEFAULTS
        given = {name: tree.Constant(span, value) for name, value in defaults.items()} | keywords
        names = [name for name in LAUNCH_DEFAULTS if name in given and name not in defined]
        settings = [(SETTING + name, given[name]) for name in names]
        yield tree.Call(span, base.operands[0], call.arguments, (*call.keywords, *settings))
    elif tree.last_name(base) == "warp_specialize":
        keywords |= zip(("functions_and_args", "worker_num_warps"), call.arguments, strict=False)
        partitions, warps = keywords.get("functions_and_args"), keywords.get("worker_num_warps")
        for at, pair in enumerate(partitions.items if isinstance(partitions, tree.Display) else ()):
            if isinstance(pair, tree.Display) and len(pair.items) == 2 and warps:
                own = tree.Operator(span, "[]", (warps, tree.Constant(span, at - 1)))
                spread = tree.Operator(span, "...", pair.items[1:])
                passed = (
                    pair.items[1].items if isinstance(pair.items[1], tree.Display) else [spread]
                )
                setting = ((SETTING + "num_warps", own),) if at else ()
                yield tree.Call(span, pair.items[0], tuple(passed), setting)
    else:
        yield call


def _at_run_time(_: Descriptor) -> None:
    raise CannotTell("a descriptor's shape and strides are known only when the kernel runs")


def _itself(value: Any) -> Any:
    return value


def _shape(value: Shaped) -> list[int]:
    return list(value.shape)


def _layout(value: Shaped) -> TakenLayout:
    whole = value.whole if isinstance(value, Allocated) else None
    return TakenLayout(value.encoding, whole or value.sizes, value.dtype)


_OF_A_LAYOUT: dict[str, Callable[[Any], Any]] = {**layouts.ATTRIBUTES, "value": _itself}
_OF_ANY_TYPE: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("dtype", "element_ty", "scalar"), lambda value: value.element),
    "type": _itself,
    "layout": _layout,
}
_OF_A_BLOCK: dict[str, Callable[[Any], Any]] = {
    **_OF_ANY_TYPE,
    "shape": _shape,
    "rank": lambda value: len(value.sizes),
    "numel": lambda value: math.prod(value.shape),
}
_ATTRIBUTES: dict[type, Mapping[str, Callback]] = {
    **{kind: {"value": _itself} for kind in (int, float, str, list, tuple)},
    **dict.fromkeys((Encoding, TakenLayout, MadeLayout), _OF_A_LAYOUT),
    **elements.ATTRIBUTES,
    Distributed: {**_OF_A_BLOCK, "T": lambda value: tensors.VIEWS["trans"](value)},
    Allocated: _OF_A_BLOCK,
    Descriptor: {
        **_OF_ANY_TYPE,
        **dict.fromkeys(("shape", "strides"), _at_run_time),
        "block_shape": _shape,
        "block_type": lambda value: Allocated(value.encoding, value.sizes, value.dtype),
    },
}
