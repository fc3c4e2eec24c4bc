"""Turn a chain of movement nodes into a strided view of the value that it starts from.

| Node | morok's sources | tinygrad's sources |
|---|---|---|
| PAD | before, after | before, new size |
| SHRINK | begins, ends | start, length |
| EXPAND | the new shape | the axes to put in front |
"""

import re
from itertools import zip_longest

from tilescope.dialects.strided.view import Shape, View, tensor
from tilescope.dialects.uop.calls import ARITHMETIC, FLOAT_FUNCTIONS
from tilescope.dialects.uop.lower import VECTORS, Lowering
from tilescope.dialects.uop.variables import declared
from tilescope.errors import Error, TooLarge
from tilescope.ir.node import UOp

MOVEMENTS = {"RESHAPE": 1, "EXPAND": 1, "PAD": 2, "SHRINK": 2, "PERMUTE": 0, "FLIP": 0}
"""For each, how many of its sources are shapes."""

_ELEMENTWISE = (
    *ARITHMETIC, *FLOAT_FUNCTIONS, "SHL", "SHR", "CMPLT", "CMPNE", "CMPEQ", "THREEFRY", "NEG",
    "TRUNC", "CAST",
)  # fmt: skip
_SAME_SHAPE = ("CONTIGUOUS", "CONTIGUOUS_BACKWARD", "DETACH", "COPY", "AFTER")


def base_of(node: UOp) -> UOp:
    while node.op in MOVEMENTS and node.src:
        node = node.src[0]
    return node


def _is_morok(node: UOp) -> bool:
    return not (node.dtype or "").startswith("dtypes.")


def _printed_shape(node: UOp) -> Shape | None:
    if not re.fullmatch(r"\[(?:Const\(\d{1,20}\)(?:, )?)*\]", node.shape or ""):
        return None
    return tuple(map(int, re.findall(r"\d+", node.shape or "")))


class Views:
    """The view at each node of a graph: its movements since the last node that computes."""

    def __init__(self, lowering: Lowering) -> None:
        self.lowering, self.graph = lowering, lowering.graph
        self._views: dict[UOp, View | Error] = {}

    def view(self, node: UOp) -> View:
        if not self._views:
            for each in self.graph.order:
                try:
                    self._views[each] = self._made(each)
                except Error as error:
                    self._views[each] = error
        if isinstance(found := self._views[node], Error):
            raise found.with_traceback(None)
        return found

    def _made(self, node: UOp) -> View:
        if node.op not in MOVEMENTS:
            return tensor(self._shape(node))
        if len(node.src) != 1 + MOVEMENTS[node.op]:
            hint = "tilescope reads the movements of morok and of tinygrad 0.14"
            raise self.graph.refusal(node, f"it has {len(node.src)} sources", hint)
        operands = self._operands(node)
        start = self._views[node.src[0]]
        if isinstance(start, Error) and node.op == "RESHAPE" and node.src[0].op not in MOVEMENTS:
            return tensor(operands[0])  # A reshape needs to know nothing of its source.
        source = self.view(node.src[0])
        try:
            view = _moved(node, source, operands)
        except TooLarge:
            raise
        except Error as error:
            raise self.graph.refusal(node, error.message) from None
        if _printed_shape(node) not in (None, view.shape):
            raise self.graph.refusal(node, f"its sources give the shape {view.shape}")
        return view

    def _operands(self, node: UOp) -> list[Shape]:
        if node.op in ("RESHAPE", "EXPAND") and (printed := _printed_shape(node)) is not None:
            return [printed]  # A VCONST would hide it.
        if any("dtypes.index" in (source.dtype or "") for source in node.src[1:]):
            hint = "tinygrad changed their meaning in 0.14, which is the one that tilescope reads"
            raise self.graph.refusal(node, "its operands are those of an older tinygrad", hint)
        return [self._sizes(source) for source in node.src[1:]]

    def _sizes(self, node: UOp) -> Shape:
        return tuple(map(self.lowering.number, node.src if node.op in VECTORS else [node]))

    def _shape(self, node: UOp) -> Shape:
        if (printed := _printed_shape(node)) is not None:
            return printed
        if not _is_morok(node):
            if node.op in ("CONST", "RANGE", "SPECIAL") or declared(node):
                return ()
            if node.op in ("BUFFER", "PARAM") and len(node.src) == 1:
                return self._sizes(node.src[0])
            if node.op in _SAME_SHAPE and node.src:
                return self.view(node.src[0]).shape
            if node.op in _ELEMENTWISE:
                sizes = zip_longest(*(self.view(s).shape[::-1] for s in node.src), fillvalue=1)
                return tuple(max(axis) if all(axis) else 0 for axis in sizes)[::-1]
            leading = re.fullmatch(r"\(?Ops\.\w+, (\d{1,2})\)?", node.arg or "")
            if node.op == "REDUCE" and leading and node.src:
                return self.view(node.src[0]).shape[int(leading[1]) :]
        raise self.graph.refusal(node, "its shape is not known")


def _moved(node: UOp, view: View, operands: list[Shape]) -> View:
    words = re.findall(r"(?i)true|false|\d{1,9}", node.arg or "")
    if node.op == "PERMUTE":
        return view.permute([int(word) if word.isdigit() else len(words) for word in words])
    if node.op == "FLIP":  # render lists the flipped axes, where the node has a flag for each.
        flags = [axis for axis, word in enumerate(words) if word.lower() == "true"]
        return view.flip(flags + [int(word) for word in words if word.isdigit()])
    if node.op == "RESHAPE":
        return view.reshape(operands[0])
    if node.op == "EXPAND":
        return view.expand(operands[0] if _is_morok(node) else operands[0] + view.shape)
    if not len(operands[0]) == len(operands[1]) == len(view.shape):
        raise Error(f"its operands do not have the {len(view.shape)} axes of its source")
    pairs = list(zip(*operands, strict=True))
    if _is_morok(node):
        return view.pad(pairs) if node.op == "PAD" else view.shrink(pairs)
    if node.op == "SHRINK":
        return view.shrink([(start, start + length) for start, length in pairs])
    sizes = zip(pairs, view.shape, strict=True)
    return view.pad([(before, new - before - old) for (before, new), old in sizes])
