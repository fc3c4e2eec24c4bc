"""The descriptors that libraries print when the driver refuses one."""

import re
from collections.abc import Iterator

from tilescope.dialects.tma.box import TmaBox
from tilescope.dialects.tma.descriptor import MOST_DIMENSIONS, TensorMap
from tilescope.errors import CannotTell, Error, Span

# What each library calls a field. Those under "strides" start with the size of an element.
_LABELS = {
    "own_address": "TMA Desc Addr:",
    "format": "format|tmaFormat:",
    "rank": "dim:?",
    "address": "gmem_address|gmem:",
    "sizes": "globalDim|Shape:",
    "strides": "globalStrides(?:Raw)?",
    "later_strides": "Stride:",
    "box": "boxDim|tileShapes:",
    "pixels": "smem_box_pixel",
    "element_strides": "elementStrides|tileStrides:",
    "interleave": "interleave",
    "swizzle": "swizzle|swizzleType:",
    "promotion": "l2Promotion",
    "fill": "oobFill",
}
_NUMBER = r"(?:0x[\da-fA-F]{1,16}|-?\d{1,20})\b"
_FIELD = re.compile(
    rf"(?:\b|(?<=\\n))(?:{'|'.join(f'(?P<{key}>{label})' for key, label in _LABELS.items())}) ++"
    rf"(?P<value>[(\[][-\d, ]{{0,200}}+[)\]]|\(nil\)"
    rf"|{_NUMBER}(?: ++{_NUMBER}(?![:-])){{0,9}}+|(?<=Stride: ))"
)
_START = re.compile(r"TMA Desc Addr:|tmaFormat:|format {1,40}\d")
_CODE = re.compile(r"Failed to initialize the TMA descriptor:? (\d{1,3})\b")
_LONGEST = 4000
"""Characters of one dump, with a log's prefix on each line."""
_START_OF_BOTH = ["format", "rank", "address", "sizes"]
_BOX = ["box", "element_strides"]
_ORDERS = (
    [*_START_OF_BOTH, "strides", *_BOX, "interleave", "swizzle", "promotion", "fill"],
    [*_START_OF_BOTH, "later_strides", *_BOX, "swizzle"],
)
_LISTS = ("sizes", "strides", "later_strides", "box", "element_strides")


def dumped_boxes(text: str) -> Iterator[TmaBox | Error]:
    """Each dump, or why it cannot be read."""
    codes = set(_CODE.findall(text))
    code = int(codes.pop()) if len(codes) == 1 else None
    at = 0
    while start := _START.search(text, at):
        span = Span(text, start.start(), start.end())
        fields: list[tuple[str, str]] = []
        at = start.end()
        for found in _FIELD.finditer(text, start.start(), start.start() + _LONGEST):
            key = next(key for key in _LABELS if found[key])
            if fields and key in ("own_address", "format") and fields[-1][0] != "own_address":
                break
            fields.append((key, found["value"]))
            at = found.end()
            if key == "fill" or found["swizzle"] == "swizzleType:":
                break
        if len(fields) > 1 or not start[0].startswith("format"):
            try:
                yield TmaBox(_tensor_map(fields, span), span, failed=True, code=code)
            except Error as error:
                yield error


def _tensor_map(fields: list[tuple[str, str]], span: Span) -> TensorMap:
    keys = [key for key, _ in fields]
    if "pixels" in keys:
        raise CannotTell("this is an im2col descriptor, and only tiled ones are modelled", span)
    garbled = Error(
        "this dump of a TMA descriptor is cut short, or mixed with other output",
        span,
        "processes that fail together garble each other's dumps: run one, or log each to a file",
    )
    if keys[keys[:1] == ["own_address"] :] not in _ORDERS:
        raise garbled
    values = {key: _numbers(value) for key, value in fields}
    numbers = {key: found[0] for key, found in values.items() if key not in _LISTS and found}
    if len(numbers) != len(values.keys() - _LISTS):
        raise garbled
    # Past the rank, lists hold filler or garbage. A rank out of range is reported as such.
    rank = numbers["rank"] if 1 <= numbers["rank"] <= MOST_DIMENSIONS else 0
    strides = values["strides"] if "strides" in values else (0, *values["later_strides"])
    sizes, box, steps = (values[key][:rank] for key in ("sizes", "box", "element_strides"))
    if min(map(len, (sizes, strides, box, steps))) < rank:
        raise garbled
    return TensorMap(
        sizes=sizes, strides=strides[1:rank], box=box, element_strides=steps, **numbers
    )


def _numbers(value: str) -> tuple[int, ...]:
    words = re.findall(_NUMBER, value.replace("nil", "0"))
    return tuple(int(word, 16 if "x" in word else 10) for word in words)
