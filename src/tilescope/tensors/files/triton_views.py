r"""The three prints of triton-tensor-layout whose cells are coordinates.

>>> read_view("Block: 0:\nOffset: 0 -> (0)\nOffset: 1 -> (1)").axes[0].name
'offset'

Its fourth print, a tensor of owners, is read by `owner_grids`.
"""

import math
import re
from collections.abc import Iterator

import numpy as np

from tilescope.core.axes import Axis, Role
from tilescope.errors import Error, Span
from tilescope.ir.evaluate import Array
from tilescope.tensors.files.owner_grids import OwnerTable, grid_shape

_CELL = re.compile(r"\(( *+\d{1,9}+(?:[,:] *+\d{1,9}+)*+)\)", re.ASCII)
_OPENING = re.compile(r"(?m)^[ \t]*+(?:Block:? ?0:|Warp0:|\[[\[ ]*+\( *+\d[ \d:]*+\))")
_HEADING = re.compile(r"\s*+(?:Block:? ?(?P<block>\d{1,9})|Warp(?P<warp>\d{1,9})):\s*+", re.ASCII)
_OFFSET = re.compile(r"\s*+Offset: (\d{1,9}) ->", re.ASCII)


def read_view(text: str) -> OwnerTable | None:
    """None if the text is no such print. A title before it is passed over."""
    if not (opening := _OPENING.search(text)):
        return None
    cells = list(_CELL.finditer(text, opening.start()))
    if not cells:
        return None
    rows = [re.split("[,:]", cell[1]) for cell in cells]
    for cell, row in zip(cells, rows, strict=True):
        if len(row) != len(rows[0]):
            raise Error("this element's rank is not the first's", Span(text, *cell.span()))
    elements = np.array(rows, np.int64)
    if "[" in opening[0]:  # The grid is the memory, and has the tensor's shape.
        shape = grid_shape(text, cells, bracketed=True)
        if len(shape) != len(rows[0]) or (elements >= shape).any():
            raise Error("the elements do not fit the grid", hint="check that the print is whole")
        return OwnerTable((Axis("offset", len(cells), Role.OFFSET),), shape, tuple(elements.T))
    return _hardware_view(np.array(list(_places(text, opening.start()))), elements)


def _places(text: str, start: int) -> Iterator[tuple[int, ...]]:
    """For each cell, (block, offset) or (block, warp, register, lane)."""
    block = warp = register = 0
    is_memory = "Offset:" in text
    for line in re.compile(r"(?m)^[^\S\n]*+\S.*").finditer(text, start):
        offset, rest = _OFFSET.match(line[0]), _CELL.subn("", line[0])
        if heading := _HEADING.fullmatch(line[0]):
            block, warp, register = int(heading["block"] or block), int(heading["warp"] or 0), 0
        elif is_memory and offset and (rest[0].strip(), rest[1]) == (offset[0].strip(), 1):
            yield block, int(offset[1])
        elif not is_memory and not rest[0].strip(", \t"):
            yield from ((block, warp, register, lane) for lane in range(rest[1]))
            register += 1
        else:
            raise Error("this line is no part of a hardware view", Span(text, *line.span()))


def _hardware_view(places: Array, elements: Array) -> OwnerTable:
    sizes = [int(top) + 1 for top in places.max(axis=0)]
    is_whole = math.prod(sizes) == len(places)
    if not is_whole or (np.ravel_multi_index(tuple(places.T), sizes) != range(len(places))).any():
        hint = "check that the print is whole, and that it is of one layout"
        raise Error("the hardware view has missing or repeated entries", hint=hint)
    inner = [Role.OFFSET] if len(sizes) == 2 else [Role.WARP, Role.REGISTER, Role.LANE]
    roles = [Role.BLOCK, *inner]
    order = [1, 0] if len(sizes) == 2 else [2, 3, 1, 0]
    axes = tuple(Axis(roles[i].value, sizes[i], roles[i]) for i in order if i or sizes[0] > 1)
    tables = (axis.reshape(sizes).transpose(order) for axis in elements.T)
    shape = tuple(int(top) + 1 for top in elements.max(axis=0))
    if math.prod(shape) > len(places):
        raise Error("the hardware view leaves elements out", hint="check that the print is whole")
    return OwnerTable(axes, shape, tuple(t.reshape([a.size for a in axes]) for t in tables))
