"""How a wave starts: its ids in registers, and its arguments and launch sizes in memory."""

import struct

import numpy as np

from tilescope.errors import Error
from tilescope.kernels.amdgcn.read import AsmArgument, AsmKernel
from tilescope.kernels.amdgcn.wave import WORD, LaneWord, Origins, Wave, resting, unknown
from tilescope.kernels.trace import ASSUMED_GRID, Launch, Region

_ARGUMENTS, _DISPATCH = 1 << 32, 2 << 32
_BETWEEN_POINTERS = 1 << 40
CONSTANTS = range(_ARGUMENTS, _DISPATCH + (1 << 32))
"""The addresses of the arguments and of the dispatch packet."""
PRIVATE = "the private segment"
"""The origin that marks a buffer descriptor as that of a thread's own stack."""
_USER_REGISTERS = (
    ("private_segment_buffer", 4, None),
    ("dispatch_ptr", 2, _DISPATCH),
    ("queue_ptr", 2, None),
    ("kernarg_segment_ptr", 2, _ARGUMENTS),
)


class KernelStart:
    def __init__(self, kernel: AsmKernel, launch: Launch, origins: Origins) -> None:
        self.kernel, self.launch, self.origins = kernel, launch, origins
        self.lanes = 32 if kernel.settings.get("wavefront_size32") else 64
        self.regions: list[Region] = []
        self._bytes: dict[int, LaneWord] = {}
        why = 0 if launch.grid else origins.assume("grid", ASSUMED_GRID[0])
        self._grid = [LaneWord(size, why=why) for size in launch.grid or ASSUMED_GRID]
        for position, parameter in enumerate(kernel.parameters):
            self._parameter(position, parameter)
        for argument in kernel.arguments:
            if word := self._hidden(argument.kind.removeprefix("hidden_")):
                self._place(_ARGUMENTS + argument.offset, min(argument.size, 8), word)
        for axis, (threads, blocks) in enumerate(zip(launch.block, self._grid, strict=True)):
            self._place(_DISPATCH + 4 + 2 * axis, 2, LaneWord(threads))
            self._place(_DISPATCH + 12 + 4 * axis, 4, blocks._replace(data=threads * blocks.data))
        self._place(_DISPATCH + 10, 2, LaneWord(0))

    def constant(self, address: int, size: int) -> LaneWord:
        """Up to four bytes. Those between two arguments count as 0."""
        found = {i: self._bytes[address + i] for i in range(size) if address + i in self._bytes}
        if not found:
            return unknown(self.origins.bit("a value that the runtime sets"))
        return LaneWord(
            sum(byte.data << 8 * i for i, byte in found.items()), *resting(found.values())
        )

    def _place(self, address: int, size: int, word: LaneWord) -> None:
        for index in range(size):
            self._bytes[address + index] = word._replace(data=word.data >> 8 * index & 0xFF)

    def _parameter(self, position: int, parameter: AsmArgument) -> None:
        name, address = self.launch.name_of(position), _ARGUMENTS + parameter.offset
        given = {offset: v for (p, offset), v in self.launch.args.items() if p == position}
        if parameter.kind == "global_buffer":
            start = (position + 1) * _BETWEEN_POINTERS
            self.regions.append(Region("global", name, start, None))
            self._place(address, 8, LaneWord(0 if given.get(0) == 0 else start))
        elif parameter.kind == "dynamic_shared_pointer":
            self._place(address, 4, unknown(self.origins.bit(f"where argument {name} points")))
        elif parameter.size <= 8 and set(given) <= {0}:
            why = 0 if given else self.origins.assume(name, self.launch.guess)
            bits = _bits(given.get(0, self.launch.guess), parameter.size)
            self._place(address, parameter.size, LaneWord(bits, why=why))
        else:
            for offset in range(0, parameter.size, 4):
                field = self.origins.bit(f"the field {name}+{offset}, which --arg can give")
                self._place(address + offset, min(parameter.size - offset, 4), unknown(field))
            for offset, value in sorted(given.items()):
                size = 8 if isinstance(value, int) and not -(2**31) <= value <= WORD else 4
                if offset + size > parameter.size:
                    raise Error(f"{name}+{offset} lies outside its {parameter.size} bytes")
                self._place(address + offset, size, LaneWord(_bits(value, size)))

    def _hidden(self, kind: str) -> LaneWord | None:
        stem, axis = kind[:-2], "xyz".find(kind[-1:])
        if stem == "block_count":
            return self._grid[axis]
        if stem == "group_size":
            return LaneWord(self.launch.block[axis])
        if kind == "dynamic_lds_size" and self.launch.shared_bytes is not None:
            return LaneWord(self.launch.shared_bytes)
        return LaneWord(0) if stem in ("remainder", "global_offset") else None

    def wave(self, index: int) -> Wave:
        threads = np.arange(index * self.lanes, (index + 1) * self.lanes, dtype=np.int64)
        wave = Wave(self.lanes, (1 << min(self.lanes, self.launch.threads - int(threads[0]))) - 1)
        settings, words = self.kernel.settings, []
        for name, count, address in _USER_REGISTERS:
            if settings.get(f"user_sgpr_{name}"):
                other = unknown(self.origins.bit(PRIVATE if count == 4 else "the queue"))
                words += [LaneWord(0), LaneWord(address >> 32)] if address else [other] * count
        for name, count in (
            ("dispatch_id", 2),
            ("flat_scratch_init", 2),
            ("private_segment_size", 1),
        ):
            words += [unknown()] * count * bool(settings.get(f"user_sgpr_{name}"))
        first = _ARGUMENTS + 4 * settings.get("user_sgpr_kernarg_preload_offset", 0)
        preloaded = range(min(settings.get("user_sgpr_kernarg_preload_length", 0), 32))
        words += [self.constant(first + 4 * index, 4) for index in preloaded]
        wave.registers |= {f"s{number}": word for number, word in enumerate(words)}
        first = settings.get("user_sgpr_count", len(words))
        ids = sum(bool(settings.get(f"system_sgpr_workgroup_id_{a}", a == "x")) for a in "xyz")
        wave.registers |= {f"s{first + number}": LaneWord(0) for number in range(ids)}
        width, height, _ = self.launch.block
        x, y, z = threads % width, threads // width % height, threads // (width * height)
        axes = settings.get("system_vgpr_workitem_id", 0)
        wave.registers["v0"] = LaneWord(x | (y << 10) * (axes > 0) | (z << 20) * (axes > 1))
        return wave


def _bits(value: int | float, size: int) -> int:
    if isinstance(value, int):
        return value
    return int.from_bytes(struct.pack({2: "<e", 8: "<d"}.get(size, "<f"), value), "little")
