"""Write a storage as a chain of descriptors, and a distribution as an encoding."""

import re
from collections.abc import Iterable, Iterator, Sequence

from tilescope.core.layout import Layout
from tilescope.core.views import distribution, kind_of, storage
from tilescope.dialects.ck.descriptor import Stage, TensorAdaptor, TensorDescriptor
from tilescope.dialects.ck.distribution import TileDistribution
from tilescope.dialects.ck.fit import fit_descriptor, fit_encoding
from tilescope.dialects.ck.story import Chain, Distribution
from tilescope.dialects.ck.transforms import Transform, XorTransform
from tilescope.dialects.document import Written
from tilescope.errors import NotRepresentable

_WIDTH = 100
_INDENT = "    "
_INDEX_BITS = 31


def write(layout: Layout, style: str | None = None) -> Written:
    """What came in as CK goes out with its own stages."""
    kind = kind_of(layout)
    if isinstance(layout.origin, Distribution):
        text = _encoding(layout.origin.encoding)
    elif kind == "distribution":
        text = _encoding(fit_encoding(distribution(layout)))
    elif isinstance(layout.origin, Chain):
        text = _chain(layout.origin.chain)
    elif kind == "map":
        raise NotRepresentable(
            "this layout says neither where elements are stored nor who holds them, "
            "so it is no CK descriptor or distribution"
        )
    else:
        text = _chain(fit_descriptor(storage(layout)))
    if any(int(number) >> _INDEX_BITS for number in re.findall(r"\b\d+\b", text)):
        raise NotRepresentable("a length or stride does not fit CK's index_t, which has 32 bits")
    return Written(text)


def _angled(name: str, items: Iterable[object]) -> str:
    return f"{name}<{', '.join(map(str, items))}>"


def _encoding(encoding: TileDistribution) -> str:
    arguments = [
        _angled("tuple", (_angled("sequence", each) for each in items))
        if nested
        else _angled("sequence", items)
        for items, nested in zip(encoding.lists, (0, 1, 1, 1, 0, 0), strict=True)
    ]
    opening = f"{_INDENT}tile_distribution_encoding<"
    listed = f",\n{' ' * len(opening)}".join(arguments)
    return f"constexpr auto dstr = make_static_tile_distribution(\n{opening}{listed}>{{}});"


def _is_plain_xor(transform: Transform) -> bool:
    return isinstance(transform, XorTransform) and not transform.apply_modulo


def _chain(chain: TensorAdaptor) -> str:
    old = any(t.kind == "vectorize" or _is_plain_xor(t) for t in chain.get_transforms())
    kind = "descriptor" if isinstance(chain, TensorDescriptor) else "adaptor"
    name = "desc" if kind == "descriptor" else kind
    names = [*(f"{name}_{i}" for i in range(len(chain.stages) - 1)), name]
    statements = []
    for i, stage in enumerate(chain.stages):
        if i:
            function = f"transform_tensor_{kind}"
            arguments = [names[i - 1], *_stage(stage, chain.stages[i - 1].top, old)]
        elif isinstance(chain, TensorDescriptor):
            function, arguments = _base(stage)
        else:
            function = "make_single_stage_tensor_adaptor"
            arguments = list(_stage(stage, range(chain.bottom_rank), old))
        listed = f",\n{_INDENT}".join(arguments)
        statements.append(f"constexpr auto {names[i]} = {function}(\n{_INDENT}{listed});")
    text = "\n".join(statements)
    if old:  # Only namespace ck has these two transforms.
        text = text.replace("number<", "Number<").replace("sequence<", "Sequence<")
        text = text.replace("bool_constant<", "integral_constant<bool, ")
    return text


def _argument(value: int | tuple[int, ...]) -> str:
    if isinstance(value, tuple):
        return f"make_tuple({', '.join(map(_argument, value))})"
    return "bool_constant<true>{}" if value is True else f"number<{value}>{{}}"


def _base(stage: Stage) -> tuple[str, list[str]]:
    *shifts, top = (step.transform for step in stage.steps)
    suffix = "_with_offset" if shifts else "_packed" if top.kind == "unmerge" else ""
    arguments = [*top.arguments, *(shift.shift for shift in shifts)]
    return f"make_naive_tensor_descriptor{suffix}", list(map(_argument, arguments))


def _transform(transform: Transform, old: bool) -> str:
    name = f"make_{transform.kind}_transform"
    if transform.kind == "merge":
        name += "_v3_division_mod"
    elif old and transform.kind == "xor" and not _is_plain_xor(transform):
        name = "make_xor_with_modulo_transform"
    return f"{name}({', '.join(map(_argument, transform.arguments))})"


def _stage(stage: Stage, below: Sequence[int], old: bool) -> Iterator[str]:
    lowers = ([below.index(id) for id in step.lower] for step in stage.steps)
    uppers = ([stage.top.index(id) for id in step.upper] for step in stage.steps)
    for items in (
        [_transform(step.transform, old) for step in stage.steps],
        [_angled("sequence", ids) + "{}" for ids in lowers],
        [_angled("sequence", ids) + "{}" for ids in uppers],
    ):
        line = f"make_tuple({', '.join(items)})"
        wrapped = f",\n{_INDENT}{' ' * len('make_tuple(')}".join(items)
        yield line if len(_INDENT + line) < _WIDTH else f"make_tuple({wrapped})"
