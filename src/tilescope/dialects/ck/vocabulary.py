"""What CK text may call and name. `number<4>` is just 4, and sequences and tuples are tuples."""

import math
import re
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any

from tilescope import limits
from tilescope.core.gpus import Target
from tilescope.dialects.ck import descriptor as ck
from tilescope.dialects.ck import distribution as ck_distribution
from tilescope.dialects.ck import tiles, transforms, warp_names
from tilescope.dialects.ck.descriptor import TensorAdaptor, TensorDescriptor
from tilescope.dialects.ck.distribution import RAKES, Pattern2D, TileDistribution
from tilescope.dialects.ck.warp_gemm import FP4, I4
from tilescope.errors import Error, TooLarge
from tilescope.interpreter.program import Scalar, Vocabulary, integer, integers, symbolic
from tilescope.interpreter.values import Callback, spread
from tilescope.syntax.arithmetic import bounded, compute, truncated

_TRANSFORMS = (
    transforms.EmbedTransform,
    transforms.FreezeTransform,
    transforms.InsertTransform,
    transforms.LeftPadTransform,
    transforms.MergeTransform,
    transforms.ModuloTransform,
    transforms.OffsetTransform,
    transforms.PadTransform,
    transforms.PassThroughTransform,
    transforms.ReplicateTransform,
    transforms.RightPadTransform,
    transforms.SliceTransform,
    transforms.UnmergeTransform,
    transforms.VectorizeTransform,
    transforms.XorTransform,
)
_BUILDERS = (
    ck.chain_tensor_adaptors,
    ck.make_cluster_descriptor,
    ck.make_naive_tensor_descriptor,
    ck.make_naive_tensor_descriptor_aligned,
    ck.make_naive_tensor_descriptor_packed,
    ck.make_naive_tensor_descriptor_with_offset,
    ck.make_single_stage_tensor_adaptor,
    ck.pad_tensor_view,
    ck.transform_tensor_descriptor,
    ck_distribution.make_embed_tile_distribution_encoding,
    ck_distribution.make_reduce_tile_distribution_encoding,
    ck_distribution.make_static_tile_distribution,
    ck_distribution.make_tile_distribution_encoding,
)
_MERGES = ("v1_carry_check", "v2_magic_division", "v3_division_mod", "v4_no_carry")
_PACKED_TYPES = {"pk_int4_t": I4, "pk_fp4_t": FP4}
_ENCODING_LISTS = (
    ("RsLengths", "rs_lengths_"),
    ("HsLengthss", "hs_lengthss_"),
    ("Ps2RHssMajor", "ps_to_rhss_major_"),
    ("Ps2RHssMinor", "ps_to_rhss_minor_"),
    ("Ys2RHsMajor", "ys_to_rhs_major_"),
    ("Ys2RHsMinor", "ys_to_rhs_minor_"),
)
_NUMBERED = re.compile(r"I(\d{1,2})")


@symbolic
def _tuple(*items: Any) -> tuple[Any, ...]:
    return items


def _ignoring_template(function: Callback) -> Callback:
    """For address spaces and the like, which change no offset."""
    return symbolic(lambda *_: function)


def _ceiling(x: int, y: int) -> int:
    return truncated(integer(x) + integer(y) - 1, y)


def _log2(x: int) -> int:
    if integer(x) < 1:
        raise Error(f"{x} has no logarithm")
    return x.bit_length() - 1


def _generate(function: Callback, count: int) -> tuple[Any, ...]:
    if integer(count, "the count") > limits.NESTING:
        raise TooLarge(f"a generated tuple has at most {limits.NESTING} items")
    return tuple(function(i) for i in range(count))


def _counting(begin: int, end: int, step: int) -> tuple[int, ...]:
    numbers = range(begin, end, step)
    return _generate(numbers.__getitem__, len(numbers))


def _item(items: Any, index: int) -> Any:
    if not 0 <= integer(index, "the index") < len(items):
        raise Error(f"there is no item {index} among {len(items)}")
    return items[index]


def _joined(*parts: Any) -> tuple[Any, ...]:
    return tuple(item for part in parts for item in part)


def _operation(symbol: str) -> Callback:
    """`multiplies{}` is constructed first, and then called."""

    def apply(*operands: int) -> Any:
        return compute(symbol, integers(operands), python=False) if operands else apply

    return apply


def _reduce(items: Any, operation: Callback, start: int = 1) -> Any:
    return reduce(lambda a, b: bounded(operation(a, b)), integers(items), integer(start))


def _unsupported(why: str) -> Callback:
    def refuse(*_: Any) -> None:
        raise Error(why)

    return symbolic(refuse)


def _xor(modulo: bool) -> Callback:
    return lambda lengths: transforms.XorTransform(lengths, modulo)


def _traits(kind: Any) -> dict[str, int]:
    return {"PackedSize": 2 if tiles.scalar(kind) in _PACKED_TYPES.values() else 1}


def _detected(test: Any, kind: Any) -> bool:
    """Whether a GEMM's operand is a tuple of types or layouts, or only one."""
    parts = kind if isinstance(kind, tuple) else (kind,)
    if test != "is_tuple" or not parts or not all(isinstance(p, Scalar | str) for p in parts):
        raise Error("is_detected is followed only for is_tuple, of element types and layouts")
    return isinstance(kind, tuple)


_SHARED: dict[str, Callback] = {
    **{builder.__name__: builder for builder in _BUILDERS},
    **{f"make_{transform.kind}_transform": transform for transform in _TRANSFORMS},
    "make_tuple": _tuple,
    "transform_tensor_adaptor": ck.transform_tensor_descriptor,
}

# A view is its descriptor: its first argument, the pointer, is never looked at.
_VIEWS: dict[str, Callback] = {
    "make_naive_tensor_view": ck.make_naive_tensor_descriptor,
    "make_naive_tensor_view_packed": ck.make_naive_tensor_descriptor_packed,
    "make_tensor_view": lambda descriptor: descriptor,
}

_FUNCTIONS: dict[str, Callback] = {
    **_SHARED,
    **{f"make_merge_transform_{variant}": transforms.MergeTransform for variant in _MERGES},
    **_VIEWS,
    **tiles.FUNCTIONS,
    "make_unmerge_transform": lambda lengths, use_24_bits=False: transforms.UnmergeTransform(
        lengths
    ),
    "ck::make_xor_transform": _xor(modulo=False),
    "ck_tile::make_xor_transform": _xor(modulo=True),
    "make_xor_with_modulo_transform": _xor(modulo=True),
    "make_naive_tensor_descriptor_packed_with_offset": _unsupported(
        "CK's own make_naive_tensor_descriptor_packed_with_offset does not compile; "
        "use make_naive_tensor_descriptor_with_offset"
    ),
    "make_indexing_transform": _unsupported("an indexing transform depends on run-time data"),
    "transform_tensor_view": ck.transform_tensor_descriptor,
    "make_multi_index": _tuple,
    "make_sequence": _tuple,
    "make_array": _tuple,
    "to_sequence": _joined,
    "merge_sequences": _joined,
    "container_concat": _joined,
    "concat_tuple": _joined,
    "generate_tuple": _generate,
    "generate_sequence_v2": _generate,
    "generate_array": _generate,
    "container_reduce": _reduce,
    "reduce_on_sequence": _reduce,
    "container_reorder_given_new2old": lambda items, order: tuple(_item(items, i) for i in order),
    "multiplies": _operation("*"),
    "plus": _operation("+"),
    "integer_divide_ceil": _ceiling,
    "integer_divide_floor": lambda x, y: truncated(integer(x), integer(y)),
    "integer_least_multiple": lambda x, y: _ceiling(x, y) * y,
    "integer_log2_floor": _log2,
    "is_power_of_two_integer": lambda x: x == 1 << _log2(x),
    "next_power_of_two": lambda x: 1 << (integer(x) - 1).bit_length(),
    "clamp": lambda x, low, high: min(max(integer(x), integer(low)), integer(high)),
    "get_n_words_per_128b": lambda: 4,
    "DS_READ_TR_SIZE": lambda: 8,
}

_TEMPLATES: dict[str, Callback] = {
    **tiles.TEMPLATES,
    **dict.fromkeys(("number", "Number", "long_number", "LongNumber", "constant"), integer),
    **dict.fromkeys(("sequence", "Sequence"), lambda *items: integers(items, "the sequence")),
    **dict.fromkeys(("tuple", "Tuple"), _tuple),
    **{name: _ignoring_template(_FUNCTIONS[name]) for name in ("multiplies", "plus")},
    **dict.fromkeys(("sequence_merge", "sequence_merge_t"), _joined),
    **dict.fromkeys(
        ("uniform_sequence_gen", "uniform_sequence_gen_t"),
        lambda count, value: _generate(lambda _: value, count),
    ),
    "get": lambda index: symbolic(lambda items: _item(items, index)),
    "arithmetic_sequence_gen": _counting,
    "make_index_sequence": lambda count: _counting(0, count, 1),
    "conditional_expr": lambda condition: lambda then, otherwise: then if condition else otherwise,
    "numeric_traits": _traits,
    "is_detected": _detected,
    "tile_distribution_encoding": ck_distribution.make_tile_distribution_encoding,
}


def _both_spellings(methods: dict[str, Callback]) -> dict[str, Callback]:
    """ck_tile's `get_length` is the older `GetLength`."""
    return methods | {name.title().replace("_", ""): method for name, method in methods.items()}


_SEQUENCE_METHODS = _both_spellings(
    {
        "at": symbolic(lambda items, index: _item(items, index)),
        "get": symbolic(lambda items, index: _item(items, index)),
        "size": symbolic(lambda items: len(items)),
        "front": lambda items: _item(items, 0),
        "back": lambda items: _item(items, len(items) - 1),
        "reverse": lambda items: items[::-1],
        "pop_front": lambda items: tuple(items[1:]),
        "pop_back": lambda items: tuple(items[:-1]),
        "push_front": lambda items, *more: _joined(spread(more), items),
        "push_back": lambda items, *more: _joined(items, spread(more)),
        "extract": lambda items, *picked: tuple(_item(items, i) for i in spread(picked)),
        "sum": lambda items: sum(integers(items)),
        "product": lambda items: _reduce(items, _operation("*")),
    }
)
_METHODS: dict[type, dict[str, Callback]] = {
    **tiles.METHODS,
    **warp_names.METHODS,
    tuple: _SEQUENCE_METHODS,
    list: _SEQUENCE_METHODS,
    TensorAdaptor: _both_spellings(
        {
            "get_length": TensorAdaptor.get_length,
            "get_lengths": TensorAdaptor.get_lengths,
            "get_num_of_dimension": TensorAdaptor.get_num_of_dimension,
            "get_element_size": lambda chain: math.prod(chain.get_lengths()),
            "calculate_bottom_index": TensorAdaptor.calculate_bottom_index,
        }
    ),
    TensorDescriptor: _both_spellings(
        {
            "get_element_space_size": TensorDescriptor.get_element_space_size,
            "calculate_offset": TensorDescriptor.calculate_offset,
            "get_tensor_descriptor": lambda view: view,
        }
    ),
    TileDistribution: {
        "get_lengths": TileDistribution.get_lengths,
        "get_num_of_dimension_x": lambda encoding: len(encoding.factors) - 1,
        "get_num_of_dimension_y": lambda encoding: len(encoding.ys),
        "get_num_of_dimension_p": lambda encoding: len(encoding.ps),
        "get_num_of_dimension_r": lambda encoding: len(encoding.factors[0]),
        "get_static_tile_distribution_encoding": lambda encoding: encoding,
        "get_ys_to_d_descriptor": lambda encoding: encoding.ys_to_d_descriptor,
        "get_ps_ys_to_xs_adaptor": lambda encoding: encoding.ps_ys_to_xs_adaptor,
    },
    Pattern2D: {
        "make_2d_static_tile_distribution": Pattern2D.distribution,
        "Make2DStaticTileDistribution": Pattern2D.distribution,
        "make_shuffled_2d_static_tile_distribution": lambda pattern: pattern.distribution(True),
        "MakeShuffled2DStaticTileDistribution": lambda pattern: pattern.distribution(True),
    },
}
_ATTRIBUTES: dict[type, dict[str, Callable[[Any], Any]]] = {
    **tiles.ATTRIBUTES,
    **warp_names.ATTRIBUTES,
    dict: {"PackedSize": lambda traits: traits["PackedSize"]},
    Pattern2D: {
        **{f"Y{i}": partial(lambda i, pattern: pattern.rows[i], i) for i in range(3)},
        **{f"X{i}": partial(lambda i, pattern: pattern.columns[i], i) for i in range(2)},
    },
    TileDistribution: {
        "DstrEncode": lambda encoding: encoding,
        "ps_ys_to_xs_adaptor": lambda encoding: encoding.ps_ys_to_xs_adaptor,
        "NDimX": lambda encoding: len(encoding.factors) - 1,
        "NDimR": lambda encoding: len(encoding.factors[0]),
        "NDimP": lambda encoding: len(encoding.ps),
        "NDimY": lambda encoding: len(encoding.ys),
        **{
            name: partial(lambda i, encoding: encoding.lists[i], i)
            for i, names in enumerate(_ENCODING_LISTS)
            for name in names
        },
    },
}


def _spelled(target: Target, name: str) -> Any:
    """A warp GEMM, or `I0`, `I1`...: every CK class declares those, so a paste lacks them."""
    found = _NUMBERED.fullmatch(name)
    return int(found[1]) if found else warp_names.named(target, name)


def _named(value: Any, name: str) -> Any:
    return value.named(name) if isinstance(value, TensorAdaptor) else value


@cache
def cpp_vocabulary(target: Target, old: bool) -> Vocabulary:
    """`old` is namespace `ck`, whose `make_xor_transform` has no modulo."""
    wave, pattern = target.warp_size, partial(ck_distribution.pattern_2d, target.warp_size)
    return Vocabulary(
        functions={
            **_FUNCTIONS,
            "make_xor_transform": _xor(modulo=not old),
            "get_warp_size": lambda: wave,
            "get_smem_capacity": lambda: 1024 * (160 if target.name == "gfx950" else 64),
            "get_n_lds_banks": lambda: 64 if target.name == "gfx950" else 32,
        },
        templates={
            **_TEMPLATES,
            **warp_names.templates(target),
            "tile_distribution_encoding_pattern_2d": pattern,
            "TileDistributionEncodingPattern2D": pattern,
        },
        constants={
            **_PACKED_TYPES,
            **warp_names.CONSTANTS,
            **{rake: rake for rake in RAKES},
            **{order: order for order in ("RowMajor", "ColumnMajor")},
            "is_tuple": "is_tuple",
            "warpSize": wave,
        },
        methods=_METHODS,
        attributes=_ATTRIBUTES,
        namespaces=(
            *("ck", "ck_tile", "math", "detail", "impl"),
            *("tensor_layout", "gemm", "tile_distribution_pattern"),
        ),
        fallback=partial(_spelled, target),
        named=_named,
        takes_pointer=_VIEWS,
    )


PYTHON_VOCABULARY = Vocabulary(
    functions={
        **_SHARED,
        **{transform.__name__: transform for transform in _TRANSFORMS},
        "TileDistributionEncoding": ck_distribution.make_tile_distribution_encoding,
        "number": integer,
        "sequence": lambda *values: list(values),
    },
    methods=_METHODS,
    attributes=_ATTRIBUTES,
    namespaces=("ck", "tilescope", "pytensor"),
    named=_named,
)
