"""MLIR attributes and types as encodings and layouts."""

from tilescope import limits
from tilescope.core.dtypes import DType, find_dtype
from tilescope.dialects.triton.encodings.encoding import KINDS, Encoding, Spelling, Vector
from tilescope.dialects.triton.encodings.releases import CLUSTER_KEYS, modern
from tilescope.errors import CannotTell, Error, Span, TooLarge, did_you_mean, located
from tilescope.syntax.mlir import Alias, Attribute, Module, ShapedType

DIALECTS = ("ttg", "ttng", "triton_gpu", "triton_nvidia_gpu")


def encoding_of(
    module: Module, value: Alias | Attribute, dtype: DType | None, outer: tuple[Span, ...] = ()
) -> Encoding:
    """`outer` holds the attributes that this one is a part of."""
    dialect, kind, entries, spans, span = module.resolved(value)
    if any(span is other for other in outer):
        raise Error("this alias is defined in terms of itself", value.span)
    if len(outer) > limits.NESTING:
        raise TooLarge(f"layouts nest more than {limits.NESTING} deep", span)
    if dialect == "gluon":
        hint = "use the finished TTGIR, in which the compiler has chosen one"
        raise CannotTell(f"#gluon.{kind} stands for a layout that is not chosen yet", span, hint)
    if dialect not in DIALECTS or kind not in KINDS:
        near = did_you_mean(kind, KINDS) if dialect in DIALECTS else None
        hint = near or f"the known encodings are {', '.join(KINDS)}"
        raise Error(f"#{dialect}.{kind} is not an encoding that tilescope knows", span, hint)
    given = {key or "padding": entry for key, entry in entries.items()}
    for key in given.keys() & {"parent", "partitionLayout"} & KINDS[kind].keys.keys():
        if isinstance(given[key], Alias | Attribute):
            given[key] = encoding_of(module, given[key], dtype, (*outer, span))
    old = dialect.startswith("triton_") or CLUSTER_KEYS[0] in given
    with located(span):
        places = {key: Spelling(key, place) for key, place in spans.items()}
        return Encoding(kind, modern(kind, given, dtype), span, places, old)


def dtype_of(shaped: ShapedType) -> DType | None:
    """A tensor of pointers has the type that they load. An `i1` takes a byte in memory."""
    if shaped.is_pointer and shaped.is_memory:
        return find_dtype("u64")
    return find_dtype("bool" if shaped.element == "i1" else shaped.element)


def buffer_shape(shaped: ShapedType, encoding: Encoding) -> Vector:
    """The shape that the encoding lays out: for a memdesc, one whole buffer."""
    if not shaped.is_memory:
        return shaped.shape
    return (shaped.allocation or shaped.shape)[-(encoding.rank or 0) :]
