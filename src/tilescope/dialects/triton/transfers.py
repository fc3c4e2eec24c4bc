"""The operations of a dump that touch shared memory, and the view of a buffer that each one uses.

A transposed, reshaped or indexed memdesc has an encoding of its own in its type. What the type does
not say is where a slice starts, nor, before Triton 3.3, what it is a slice of. So those two are
followed from value to value.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

from tilescope.core.axes import coordinate_axes, shape_text
from tilescope.core.layout import Layout
from tilescope.core.views import storage
from tilescope.dialects.document import Conversion, Transfer
from tilescope.dialects.triton.allocations import allocations, carried, numbered
from tilescope.dialects.triton.dump import Dump
from tilescope.dialects.triton.encodings.encoding import Vector
from tilescope.errors import Error
from tilescope.syntax.mlir import Operation


class _Kind(NamedTuple):
    direction: Literal["load", "store"]
    asynchronous: bool = False
    not_modelled: str = ""


_TMA_WRITES = _Kind("store", True, "TMA writes the tile, not threads")
_TMA_READS = _Kind("load", True, "TMA reads the tile, not threads")
_TDM_WRITES = _Kind("store", True, "the tensor data mover writes the tile, not threads")
_TDM_READS = _Kind("load", True, "the tensor data mover reads the tile, not threads")
_TCGEN05 = _Kind("load", False, "tcgen05 reads its operands itself, not through threads")
_TENSOR_MEMORY = "tensor memory is not shared memory, and has no bank model"
_RUN_TIME = "the addresses depend on run-time indices"
_DIRECT_TO_LDS = "a direct-to-LDS load writes each lane next to the last, whatever the layouts"

_KINDS = {
    "local_load": _Kind("load"),
    "local_store": _Kind("store"),
    "local_alloc": _Kind("store"),
    "async_copy_global_to_local": _Kind("store", True),
    "buffer_load_to_local": _Kind("store", True, _DIRECT_TO_LDS),
    "async_copy_local_to_global": _Kind("load", True, "the copy engine reads the tile"),
    "async_shared_store": _Kind("store", True, "st.async goes through the cluster's network"),
    "local_load_packed_transposed": _Kind("load", False, "ds_read_tr on packed 4-bit values"),
    "local_gather": _Kind("load", False, _RUN_TIME),
    "local_scatter": _Kind("store", False, _RUN_TIME),
    "local_atomic_scatter_rmw": _Kind("store", False, _RUN_TIME),
    "async_tma_copy_global_to_local": _TMA_WRITES,
    "async_tma_gather": _TMA_WRITES,
    "async_tma_copy_local_to_global": _TMA_READS,
    "async_tma_reduce": _TMA_READS,
    "async_tma_scatter": _TMA_READS,
    "async_tdm_copy_global_to_local": _TDM_WRITES,
    "async_tdm_fused_copy_global_to_local": _TDM_WRITES,
    "async_tdm_gather": _TDM_WRITES,
    "async_tdm_copy_local_to_global": _TDM_READS,
    "async_tdm_scatter": _TDM_READS,
    "warp_group_dot": _Kind("load", False, "wgmma reads its operands itself, not through threads"),
    "dot_async": _Kind("load", False, "wgmma reads its operands itself, not through threads"),
    "tc_gen5_mma": _TCGEN05,
    "tc_gen5_mma_scaled": _TCGEN05,
    "tmem_copy": _TCGEN05,
    "tmem_load": _Kind("load", False, _TENSOR_MEMORY),
    "tmem_store": _Kind("store", False, _TENSOR_MEMORY),
    "tmem_alloc": _Kind("store", False, _TENSOR_MEMORY),
}
_GLOBAL = re.compile(
    r"\.(?:(?<=tt\.)(?:load|store|atomic_rmw|atomic_cas)|buffer_(?:load|store|atomic)\w*"
    r"|async_copy_global_to_local)\b"
)
_FOLLOWED = r"memdesc_\w+|trans|constant|func|for|while|warp_specialize|\w*dot_wait|select"


class _View(NamedTuple):
    """A memdesc of the type `key` is the part of a `whole` buffer that starts at `start`."""

    key: str
    whole: Vector
    start: Vector


def movements(dump: Dump) -> tuple[tuple[Conversion, ...], tuple[Transfer, ...]]:
    module, values = dump.module, _Values(dump)
    conversions: list[Conversion] = []
    transfers: list[Transfer] = []
    for operation in module.operations("|".join([*_KINDS, "convert_layout", _FOLLOWED])):
        if operation.name in _KINDS:
            transfers += _transfer(dump, operation, values)
        elif operation.name != "convert_layout":
            values.follow(operation)
        elif len(operation.types) == 2:
            source, destination = operation.types
            place = module.location(operation)
            conversions.append(Conversion(source, destination, operation.line, place))
        elif operation.types:
            hint = "the text may have been cut short"
            raise Error("convert_layout needs two types with layouts", operation.span, hint)
    buffers = allocations(module, _KINDS) if transfers else {}
    return tuple(conversions), tuple(t._replace(allocations=buffers[t.line]) for t in transfers)


def global_accesses(dump: Dump) -> int:
    return len(_GLOBAL.findall(dump.module.text, dump.module.start, dump.module.end))


def _transfer(dump: Dump, operation: Operation, values: "_Values") -> Iterator[Transfer]:
    direction, asynchronous, why_not = _KINDS[operation.name]
    tensors, buffers = (
        [key for key in operation.types if dump.module.types[key].is_memory == wanted]
        for wanted in (False, True)
    )
    if operation.name.endswith("_alloc"):
        values.forget(operation.results)
    if not operation.operands:
        return
    if not (why_not or (tensors and buffers)):
        why_not = "the text does not give both of its types"
    elif asynchronous and not why_not and dump.target and dump.target.vendor == "amd":
        why_not = _DIRECT_TO_LDS
    elif not why_not and dump.kind(buffers[0]) == "partitioned_shared":
        why_not = "the partitions are separate buffers, whose addresses the text does not give"
    layouts = None
    if not why_not:
        name = operation.operands[direction == "store" :][:1]
        view = values.view(name[0] if name else "", buffers[0])
        layouts = partial(_layouts, dump, operation, tensors[0], view)
    place = dump.module.location(operation)
    contiguity = _integers(r"contiguity = (\d++)", operation.text) or [1]
    yield Transfer(
        operation.name,
        direction,
        layouts,
        operation.line,
        place,
        asynchronous,
        why_not,
        contiguity[0],
    )


def _layouts(dump: Dump, operation: Operation, tensor: str, view: _View) -> tuple[Layout, Layout]:
    threads, memory = dump.layout(tensor), dump.layout(view.key, view.whole)
    threads, shape = threads.derived(dtype=memory.dtype, origin=threads.origin), threads.out_sizes
    stored = storage(memory)
    start = view.start[-len(shape) :]
    fits = shape == dump.module.types[view.key].shape and len(shape) == len(stored.in_sizes)
    if not fits or any(map(lambda a, n, size: a + n > size, start, shape, stored.in_sizes)):
        raise Error(
            f"a {shape_text(shape)} tensor does not fit this part of a "
            f"{shape_text(stored.in_sizes)} buffer",
            operation.span,
        )
    if shape == stored.in_sizes:
        return threads, memory
    axes = coordinate_axes(shape)
    inside = [a.variable + at if at else a.variable for a, at in zip(axes, start, strict=True)]
    return threads, stored.reindexed(axes, inside)


class _Values:
    """What is known of each SSA value so far."""

    def __init__(self, dump: Dump) -> None:
        self.types = dump.module.types
        self.views: dict[str, _View] = {}
        self.constants: dict[str, int] = {}
        self.captured: list[str] = []

    def view(self, name: str, key: str) -> _View:
        known, shaped = self.views.get(name), self.types[key]
        if known and known.key == key:
            return known
        whole = (shaped.allocation or shaped.shape)[-len(shaped.shape) :]
        return _View(key, whole, (0,) * len(whole))

    def forget(self, names: Sequence[str]) -> None:
        for name in names:
            self.views.pop(name, None)

    def follow(self, operation: Operation) -> None:
        name, results, operands = operation.name, operation.results, operation.operands
        self.forget(results)
        if name == "func":
            self.views, self.constants = {}, {}
        elif name == "constant":
            if results and (found := re.search(r"constant (\d{1,18}) :", operation.text)):
                self.constants[results[0]] = int(found[1])
        elif name in ("for", "while"):
            # A loop's argument is taken as it enters. Later turns move it by whole slices.
            pairs = carried(operation)
            self._copy([argument for argument, _ in pairs], [first for _, first in pairs])
            self._copy(numbered(results, len(pairs)), [first for _, first in pairs])
        elif name == "warp_specialize":
            self.captured = operands
        elif name == "partition":
            self._copy(operands, self.captured)
        elif name == "select":
            self._copy(results, operands[1:])
        elif name.endswith("dot_wait"):
            self._copy(numbered(results, len(operands)), operands)
        elif results and operands and len(operation.types) == 2:
            source = self.view(operands[0], operation.types[0])
            if view := self._derived(operation, source):
                self.views[results[0]] = view

    def _copy(self, names: Sequence[str], sources: Sequence[str]) -> None:
        views = [self.views.get(source) for source in sources]
        self.forget(names)
        self.views.update((name, view) for name, view in zip(names, views, strict=False) if view)

    def _derived(self, operation: Operation, source: _View) -> _View | None:
        """None if the result's type says all there is to say."""
        key, (_, whole, start) = operation.types[1], source
        rank = len(self.types[key].shape)
        if operation.name.endswith("trans"):
            order = _integers(r"order = (?:array<i32:|\[)([\d, ]*+)", operation.text)
            if sorted(order) != list(range(len(whole))):
                return None
            return _View(key, tuple(whole[d] for d in order), tuple(start[d] for d in order))
        if operation.name == "memdesc_subslice":
            offsets = _integers(r"(?:\[|offsets = array<i32:)([\d, ]*+)", operation.text)
        elif operation.name == "memdesc_subview":
            offsets = [self.constants.get(name, 0) for name in operation.operands[1:]]
        elif operation.name == "memdesc_index":
            offsets = [0] * len(start)
        else:
            return None
        if len(offsets) != len(start) or not 0 < rank <= len(whole):
            return None
        return _View(key, whole[-rank:], tuple(map(sum, zip(start, offsets, strict=True)))[-rank:])


def _integers(pattern: str, text: str) -> list[int]:
    found = re.search(pattern, text)
    return [int(digits) for digits in re.findall(r"\d{1,18}", found[1])] if found else []
