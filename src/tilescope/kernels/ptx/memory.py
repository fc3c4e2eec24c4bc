"""Follows known values through shared, local and constant memory. Global data is never known."""

import re

import numpy as np

from tilescope.kernels.bugs import SharedCells
from tilescope.kernels.leaps import TripsDiffer
from tilescope.kernels.ptx.arguments import KernelArguments
from tilescope.kernels.ptx.arithmetic import type_bits
from tilescope.kernels.ptx.link import PlacedVariable, constant
from tilescope.kernels.ptx.state import BlockState
from tilescope.kernels.ptx.values import (
    EVERYWHERE,
    RegisterValue,
    Words,
    blend,
    marked,
    unknown,
)
from tilescope.kernels.trace import Lanes, Region

_MOST_FOLLOWED = 1 << 16
"""Bytes of constant memory that are followed; a quarter of that of each thread's local memory."""

_UNKNOWN, _KNOWN, _UNSETTLED = 0, 1, 2
"""An unsettled byte was written by threads that ran ahead, so others may not see it yet."""


class _Bytes:
    def __init__(self, count: int) -> None:
        self.data = np.zeros(count + 1, np.uint8)
        self.standing = np.zeros(count + 1, np.uint8)
        self.taints = np.zeros(count + 1, np.int32)
        """Indexes into `FollowedMemory._taints`."""
        self.outside = count
        """One more byte, never known, which stands for every address out of bounds."""


class FollowedMemory:
    def __init__(
        self, state: BlockState, arguments: KernelArguments, regions: list[Region], spaces: set[str]
    ) -> None:
        """`spaces` are those that some address, guard or branch may get a value from."""
        self.state, self.arguments = state, arguments
        self.losses = 0
        """Rises whenever a known byte is forgotten."""
        self.taint = 0
        """Assumed scalars that decide whether some store runs."""
        self._shared = SharedCells(regions)
        self._local = min(state.kernel.sizes["local"], _MOST_FOLLOWED // 4)
        counts = {
            "shared": self._shared.count,
            "local": self._local * state.launch.threads,
            "const": min(state.kernel.sizes["const"], _MOST_FOLLOWED),
        }
        self._spaces = {space: _Bytes(counts[space]) for space in spaces & set(counts)}
        self._taints = {0: 0}
        self._unsettled = False
        for placed in state.kernel.placed.values():
            if placed.space == "const" and placed.variable.initial and "const" in self._spaces:
                self._initialise(placed)

    def follows(self, space: str) -> bool:
        return space in self._spaces

    def load(
        self, space: str, address: RegisterValue, threads: Lanes, kind: str, cause: int
    ) -> RegisterValue:
        """One element. `cause` is the taint of what is not known of it."""
        size, lost = type_bits(kind) // 8, unknown(cause | address.taint)
        if address.unknown is EVERYWHERE or not 0 < size <= 8:
            return lost
        if space == "param":
            return self._argument(address, threads, kind) or lost
        if space not in self._spaces or (space == "shared" and self.state.group.ran_ahead):
            return lost
        memory, cells = self._spaces[space], self._cells(space, address, size)
        missing = (memory.standing[cells] != _KNOWN).any(axis=-1)
        if address.unknown is not None:
            missing |= address.unknown
        taints, taint = list(self._taints), address.taint | self.taint
        for index in np.unique(memory.taints[cells[..., threads, :]]).tolist():
            taint |= taints[index]
        if (missing & threads).any():
            taint |= cause
        bits = (memory.data[cells].astype(np.int64) << 8 * np.arange(size)).sum(axis=-1)
        return RegisterValue(bits, marked(missing | ~threads), taint)

    def store(
        self, space: str, address: RegisterValue, threads: Lanes, size: int, value: RegisterValue
    ) -> None:
        if space not in self._spaces:
            return
        if address.unknown is not None and (address.unknown & threads).any():
            self.forget(space)
            return
        memory = self._spaces[space]
        cells = self._cells(space, address, size)[..., threads, :]
        if value.unknown is EVERYWHERE or size > 8:
            self._lose(memory, cells)
            return
        if self.state.trips:
            raise TripsDiffer
        bits = np.broadcast_to(value.bits, threads.shape)[threads]
        data = (bits[:, None] >> 8 * np.arange(size)).astype(np.uint8)
        unsettled = space == "shared" and self.state.group.ran_ahead
        self._unsettled |= unsettled
        memory.data[cells], memory.standing[cells] = data, _UNSETTLED if unsettled else _KNOWN
        taint = value.taint | address.taint | self.state.block_taint
        memory.taints[cells] = self._taints.setdefault(taint, len(self._taints))
        self.taint |= address.taint & self.state.taints.assumed
        memory.standing[memory.outside] = _UNKNOWN
        lost = memory.data[cells] != data  # Threads that disagree on one byte.
        if value.unknown is not None:
            lost |= value.unknown[threads, None]
        self._lose(memory, cells[lost])

    def forget(self, space: str, start: int | None = None, size: int = 0) -> None:
        """All of a space, or `size` bytes of shared memory."""
        if space in self._spaces:
            cells = slice(None)
            if start is not None:
                first = int(self._shared.find(np.array([start]), 1)[0][0])
                cells = slice(max(first, 0), max(first + size, 0))
            self._lose(self._spaces[space], cells)

    def settle(self) -> None:
        if self._unsettled:
            standing, self._unsettled = self._spaces["shared"].standing, False
            standing[standing == _UNSETTLED] = _KNOWN

    def _lose(self, memory: _Bytes, cells: Words | slice) -> None:
        if memory.standing[cells].any():
            if self.state.trips:
                raise TripsDiffer
            memory.standing[cells] = _UNKNOWN
            self.losses += 1

    def _cells(self, space: str, address: RegisterValue, size: int) -> Words:
        """Shaped (threads, bytes), after the trips of a leap if it moves."""
        ids, outside = self.state.thread_ids, self._spaces[space].outside
        addresses = address.whole + 0 * ids
        if space == "shared":
            cells, inside = self._shared.find(addresses, size)
        else:
            end, first = (self._local, ids * self._local) if space == "local" else (outside, 0)
            cells, inside = addresses + first, (addresses >= 0) & (addresses <= end - size)
        return np.where(inside[..., None], cells[..., None] + np.arange(size), outside)

    def _argument(self, address: RegisterValue, threads: Lanes, kind: str) -> RegisterValue | None:
        if address.uniform:
            places, addresses = address.bits.tolist(), address.bits
        elif (each := self.state.each_thread(address, threads)) is not None:
            places, addresses = np.unique(each[threads]).tolist(), each
        else:
            return None
        result = None
        for place in places:
            value = self.arguments.load(place, type_bits(kind) // 8, kind).tainted(address.taint)
            result = blend(addresses == place, None, value, result, 0) if result else value
        return result

    def _initialise(self, placed: PlacedVariable) -> None:
        """An initializer may leave off trailing zeros."""
        variable, memory = placed.variable, self._spaces["const"]
        size = type_bits(variable.kind) // 8
        values = [constant(x, variable.kind) for x in re.findall(r"[^\s{},]+", variable.initial)]
        if None in values or variable.initial.count("{") > 1:
            return
        data = b"".join(((v or 0) % (1 << 8 * size)).to_bytes(size, "little") for v in values)
        end = placed.address + (variable.size or len(data))
        if placed.address + len(data) <= end <= memory.outside:
            memory.data[placed.address : placed.address + len(data)] = list(data)
            memory.standing[placed.address : end] = _KNOWN
