"""Instructions that reach memory: where each lane points, and what comes back."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tilescope.errors import Error
from tilescope.kernels.amdgcn.arguments import CONSTANTS, PRIVATE, KernelStart
from tilescope.kernels.amdgcn.arithmetic import signed
from tilescope.kernels.amdgcn.masks import bounds
from tilescope.kernels.amdgcn.operands import (
    PRIVATE_APERTURE,
    SHARED_APERTURE,
    AsmInstruction,
    AsmOperand,
)
from tilescope.kernels.amdgcn.read import AsmStatement
from tilescope.kernels.amdgcn.wave import (
    UNSET,
    WORD,
    LaneWord,
    Wave,
    packed,
    resting,
    spread,
    steady,
    unknown,
)
from tilescope.kernels.trace import Site

MEMORY_OPCODE = re.compile(
    r"ds_|(?:global|t?buffer|flat|scratch|s|s_buffer)_(?:load|store|atomic)|image_"
)
_LDS = re.compile(r"ds_(read|load|write|store)(2|_2addr)?(st64|_stride64)?_(?:tr\d*_)?[biu](\d+)")
_LDS_ATOMIC = re.compile(
    r"ds_(?:add|sub|rsub|inc|dec|min|max|and|or|xor|mskor|cmpst|cmpstore|wrxchg|storexchg|pk_add)"
    r"(?:_rtn)?_b?[biuf](16|32|64)$"
)
_WIDTH = re.compile(r"(dword|short|byte)(?:x(\d{1,2}))?(?![x\d])|_[biuf](\d{1,3})(?!\d)")
_BYTES = {"dword": 4, "short": 2, "byte": 1}
_SPILLED = "v@"
"""Starts the name of a register that stands for a word of the stack."""


class WaveAccess(NamedTuple):
    site: Site
    address: LaneWord
    """Its data may be wider than 32 bits."""
    lanes: int
    lanes_why: int = 0
    refusal: str = ""
    """Why it is not modelled."""


MemoryStep = Callable[[Wave], Sequence[WaveAccess]]


def _sum(*words: LaneWord, offset: int = 0) -> LaneWord:
    return LaneWord(sum((word.data for word in words), offset), *resting(words))


def _pair(wave: Wave, operand: AsmOperand, high_bits: int = WORD) -> LaneWord:
    low, high = wave.read(operand), wave.read(operand, 1)
    return LaneWord(low.data | np.int64(high.data & high_bits) << 32, *resting((low, high)))


def _width(opcode: str) -> int:
    if "atomic" in opcode:
        return 8 if opcode.endswith(("x2", "64")) else 4
    if not (found := _WIDTH.search(opcode)):
        return 0
    return _BYTES[found[1]] * int(found[2] or 1) if found[1] else int(found[3]) // 8


class MemoryDecoder:
    """Makes the step of one instruction."""

    def __init__(
        self, order: int, statement: AsmStatement, instruction: AsmInstruction, start: KernelStart
    ) -> None:
        self.order, self.statement, self.instruction = order, statement, instruction
        self.start, self.opcode = start, instruction.opcode
        self.offset = instruction.number("offset") if "swizzle" not in self.opcode else 0
        line = statement.frames[-1].line if statement.frames else statement.line
        self.loaded = start.origins.bit(f"data loaded at line {line}")
        self.sites: list[Site] = []
        self.op = next((op for op in ("atomic", "store") if op in self.opcode), "load")

    def site(self, space: str, op: str, width: int) -> Site:
        place = self.statement.line, self.statement.frames
        self.sites.append(Site(self.order, self.opcode, *place, space, op, width))
        return self.sites[-1]

    def step(self) -> MemoryStep:
        family = self.opcode.partition("_")[0]
        if not self.instruction.operands and self.opcode != "ds_nop":
            raise Error(f"{self.opcode} has no operands")
        if family == "ds":
            return self._lds()
        if family == "s":
            return self._scalar()
        if family == "scratch":
            return self._stack(self.instruction.operands)
        unusual = re.search("format|addtid|image", self.opcode) or not _width(self.opcode)
        if unusual or {"idxen", "addr64"} & set(self.instruction.modifiers):
            return self._not_modelled("global", "its addresses come from a descriptor's format")
        return self._buffer() if family == "buffer" else self._global(family == "flat")

    def _not_modelled(self, space: str, why: str) -> MemoryStep:
        site = self.site(space, self.op, 0)
        results = self.instruction.operands[: self.op != "store"]

        def step(wave: Wave) -> list[WaveAccess]:
            self._fill(wave, results)
            return [WaveAccess(site, UNSET, wave.may, refusal=why)]

        return step

    def _fill(self, wave: Wave, results: Sequence[AsmOperand]) -> tuple[()]:
        for result in results:
            wave.forget(result.registers, self.loaded)
        return ()

    def _lds(self) -> MemoryStep:
        operands = self.instruction.operands
        if self.opcode == "ds_bpermute_b32":
            return self._shuffle()
        if re.search("permute|swizzle|nop", self.opcode):
            return lambda wave: self._fill(wave, operands[:1])
        offsets = [self.offset]
        if plain := _LDS.match(self.opcode):
            op, width = "load" if plain[1] in ("read", "load") else "store", int(plain[4][:4]) // 8
            if plain[2]:
                unit = width * (64 if plain[3] else 1)
                offsets = [self.instruction.number(f"offset{i}") * unit for i in (0, 1)]
            returns = op == "load"
            self.instruction.taking(2 if returns else 1 + len(offsets))
        elif atomic := _LDS_ATOMIC.match(self.opcode):
            op, width, returns = "atomic", max(int(atomic[1]) // 8, 4), "_rtn" in self.opcode
        if not (plain or atomic) or not width or "gds" in self.instruction.modifiers:
            self.op = "load" if re.search("read|load", self.opcode) else "atomic"
            return self._not_modelled("shared", f"there is no model of {self.opcode}")
        pointer = operands[min(returns, len(operands) - 1)]
        sites = [(self.site("shared", op, width), offset) for offset in offsets]

        def step(wave: Wave) -> list[WaveAccess]:
            base = wave.read(pointer)
            self._fill(wave, operands[:returns])
            return [
                WaveAccess(
                    site, LaneWord(signed(base.data + offset), base.known, base.why), wave.may
                )
                for site, offset in sites
            ]

        return step

    def _shuffle(self) -> MemoryStep:
        result, pointer, source = self.instruction.taking(3)

        def step(wave: Wave) -> tuple[()]:
            index, word = wave.read(pointer), wave.read(source)
            lanes = np.broadcast_to(steady(index.data) + self.offset >> 2, wave.lanes) % wave.lanes
            sure = spread(bounds(word.known & wave.exec)[0], wave.lanes)
            data = np.broadcast_to(steady(word.data), wave.lanes)[lanes]
            if result.is_vector:
                known = index.known & packed(sure[lanes])
                wave.write(result, LaneWord(data, known, index.why | word.why))
            return ()

        return step

    def _scalar(self) -> MemoryStep:
        """One address for the whole wave, through a cache of its own: it has no cost by lane."""
        result, *sources = self.instruction.operands
        plain = self.opcode.startswith("s_load") and len(sources) == 2

        def step(wave: Wave) -> tuple[()]:
            address = _sum(_pair(wave, sources[0]), wave.read(sources[1])) if plain else UNSET
            if self.op != "store" and not self._constants(wave, result, address, self.offset):
                self._fill(wave, [result])
            return ()

        return step

    def _constants(
        self, wave: Wave, result: AsmOperand, address: LaneWord, offset: int = 0
    ) -> bool:
        """Load arguments or launch sizes, if that is where the address lies."""
        first = int(np.ravel(address.data)[0]) + offset
        if first not in CONSTANTS or not wave.covers(address.known):
            return False
        if "d16" in self.opcode or np.any(steady(address.data) + offset != first):
            self._fill(wave, [result])
            return True
        size = min(_width(self.opcode), 4) or 4
        for index in range(len(result.registers)):
            word = self.start.constant(first + 4 * index, size)
            if re.search(r"_s(byte|short)|_i\d", self.opcode):
                word = word._replace(data=signed(word.data, 8 * size) & WORD)
            wave.write(result, word._replace(why=word.why | address.why), index)
        return True

    def _stack(self, operands: Sequence[AsmOperand]) -> MemoryStep:
        """Spills are followed. A store to a computed place may have overwritten any of them."""
        place = self.opcode.startswith("scratch") and self.op == "store" and len(operands) > 1
        data, others = operands[place], [*operands[:place], *operands[place + 1 :]]
        others = [o for o in others if o.text != "off" and len(o.registers) < 4]
        whole = _width(self.opcode) >= 4 and not any(operand.is_vector for operand in others)

        def step(wave: Wave) -> tuple[()]:
            start = _sum(*map(wave.read, others), offset=self.offset)
            followed = whole and start.known != 0 and data.is_vector
            if not followed and self.op == "store":
                wave.forget([r for r in wave.registers if r.startswith(_SPILLED)], self.loaded)
            elif not followed:
                self._fill(wave, [data])
            for index, register in enumerate(data.registers * followed):
                slot = f"{_SPILLED}{steady(start.data) + 4 * index}"
                source, target = (register, slot) if self.op == "store" else (slot, register)
                wave.put(target, wave.registers.get(source, unknown(self.loaded)))
            return ()

        return step

    def _into_lds(self) -> MemoryStep:
        """A load that writes lane i's data at m0 + offset + i times its width."""
        if "lds" not in self.instruction.modifiers and "_lds_" not in self.opcode:
            return lambda _: ()
        site = self.site("shared", "store", 0)
        why = "no bank rule is known for a load that goes straight to the LDS"
        return lambda wave: [WaveAccess(site, UNSET, wave.may, refusal=why)]

    def _buffer(self) -> MemoryStep:
        operands, modifiers = self.instruction.operands, self.instruction.modifiers
        direct = "lds" in modifiers and len(operands) == 3
        *_, pointer, descriptor, shift = self.instruction.taking(4 - direct)
        returns = self.op == "load" and "lds" not in modifiers
        returns |= self.op == "atomic" and bool({"glc", "sc0"} & set(modifiers))
        site, into_lds = self.site("global", self.op, _width(self.opcode)), self._into_lds()
        stack, private = self._stack(operands), self.start.origins.bit(PRIVATE)

        def step(wave: Wave) -> Sequence[WaveAccess]:
            size = wave.read(descriptor, 2)
            if size.why & private:
                return stack(wave)
            inner = _sum(*map(wave.read, [pointer] * ("offen" in modifiers)), offset=self.offset)
            base = _pair(wave, descriptor, 0xFFFF)
            address = _sum(base, inner, wave.read(shift))
            self._fill(wave, operands[:returns])
            # Triton masks a lane by pointing it past the buffer's size, and leaves EXEC alone.
            outside = packed(inner.data >= size.data) & bounds(inner.known & size.known)[0]
            address = LaneWord(address.data, *resting((address, size._replace(why=0))))
            return [WaveAccess(site, address, wave.may & ~outside, size.why), *into_lds(wave)]

        return step

    def _global(self, flat: bool) -> MemoryStep:
        operands = self.instruction.operands
        direct = "_lds_" in self.opcode or "lds" in self.instruction.modifiers
        count = 2 if direct else 3 - flat
        returns = (self.op == "load" and not direct) or len(operands) > count
        self.instruction.taking(count + (returns and self.op == "atomic"))
        pointer, base = operands[returns], None if flat else operands[-1]
        spaces = ("global", "shared")[: 1 + flat]
        sites = [self.site(space, self.op, _width(self.opcode)) for space in spaces]
        into_lds = self._into_lds()

        def step(wave: Wave) -> Sequence[WaveAccess]:
            scalar = base and base.registers
            parts = [_pair(wave, base), wave.read(pointer)] if base and scalar else []
            address = _sum(*parts or [_pair(wave, pointer)], offset=self.offset)
            if self.op == "load" and returns and self._constants(wave, operands[0], address):
                return ()
            self._fill(wave, operands[:returns])
            if flat:
                return self._by_aperture(wave, sites, address)
            return [WaveAccess(sites[0], address, wave.may), *into_lds(wave)]

        return step

    def _by_aperture(self, wave: Wave, sites: list[Site], address: LaneWord) -> list[WaveAccess]:
        def within(aperture: int) -> Any:
            return packed(address.data >> 32 == aperture >> 32) & bounds(address.known)[0]

        shared, private = within(SHARED_APERTURE), within(PRIVATE_APERTURE)
        if self.op != "load" and (private & wave.may or not wave.covers(address.known)):
            wave.forget([r for r in wave.registers if r.startswith(_SPILLED)], self.loaded)
        return [
            WaveAccess(sites[0], address, wave.may & ~shared & ~private),
            WaveAccess(sites[1], address._replace(data=address.data & WORD), wave.may & shared),
        ]
