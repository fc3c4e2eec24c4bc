"""The registers of one wave: what is known of each lane, and what that rests on."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tilescope.kernels.amdgcn.masks import Mask, Maybe, bounds, chosen, combined, either
from tilescope.kernels.amdgcn.operands import AsmOperand, is_vector
from tilescope.kernels.leaps import TripsDiffer
from tilescope.kernels.trace import Lanes

WORD = 0xFFFFFFFF
EVERY = -1
UNNAMED = 1
"""The bit of an unknown value whose cause has no name."""
_UNNAMED = "a value that is not followed"


class LaneWord(NamedTuple):
    """32 bits a lane."""

    data: Any
    """An integer for all lanes, or an array of int64. A scalar register may hold a `Maybe`.

    In a leap it may be an array with a row for each trip, of one column or of one for each lane."""
    known: Mask = EVERY
    """The lanes whose data is right."""
    why: int = 0
    """A bit for each of `Origins` that it rests on."""
    written: int = EVERY
    """The lanes of the last write. The others rest on `older` too."""
    older: int = 0
    halves: tuple["LaneWord", "LaneWord"] | None = None
    """After a write to 16 bits, of which the other 16 may be unknown."""


def unknown(why: int = 0) -> LaneWord:
    return LaneWord(0, 0, why)


UNSET = unknown()


class Origins:
    """Assumed scalars, and the causes of unknown values, each with a bit of its own."""

    def __init__(self) -> None:
        self.assumed: dict[str, int | float] = {}
        self._bits = {_UNNAMED: UNNAMED}

    def bit(self, origin: str) -> int:
        return self._bits.setdefault(origin, 1 << len(self._bits))

    def assume(self, name: str, value: int) -> int:
        self.assumed[name] = value
        return self.bit(name)

    def assumed_in(self, why: int) -> frozenset[str]:
        return frozenset(name for name in self.assumed if why & self._bits[name])

    def cause_in(self, why: int) -> str:
        origins = (o for o, bit in self._bits.items() if why & ~UNNAMED & bit)
        causes = [origin for origin in origins if origin not in self.assumed]
        return next((cause for cause in causes if cause.startswith("data")), [*causes, _UNNAMED][0])


@lru_cache(maxsize=1024)
def spread(mask: int, lanes: int) -> Lanes:
    return np.array([mask >> lane & 1 for lane in range(lanes)], bool)


def drifts(data: Any) -> bool:
    return getattr(data, "ndim", 0) == 2


def steady(data: Any) -> Any:
    """Data that has to be the same on every trip of a leap."""
    if not drifts(data):
        return data
    changed = (data != data[0]).any(axis=1)
    if changed.any():
        raise TripsDiffer(int(changed.argmax()))
    return data[0] if data.shape[1] > 1 else int(data[0, 0])


def scalar(data: Any) -> Any:
    """Data as a scalar register holds it."""
    return data.astype(np.int64) if drifts(data) else int(data)


def packed(truths: Any) -> int:
    truths = steady(truths)
    if np.ndim(truths) == 0:
        return EVERY if truths else 0
    return int.from_bytes(np.packbits(truths, bitorder="little").tobytes(), "little")


def resting(words: Iterable[LaneWord]) -> tuple[Mask, int]:
    """The lanes that all these words know, and all that they rest on."""
    known: Mask = EVERY
    why = 0
    for word in words:
        known, why = known & word.known, why | word.why
    return known, why


class Wave:
    def __init__(self, lanes: int, launched: int) -> None:
        self.lanes, self.launched = lanes, launched
        self.registers: dict[str, LaneWord] = {}
        self.exec: Mask = 0
        self.may = self.exec_why = 0
        """The lanes that may be active, and what that rests on."""
        self.branches_why = 0
        self.mask_registers = 1 + (lanes == 64)
        self.set_exec(launched, 0)

    def restore(self, registers: dict[str, LaneWord]) -> None:
        """It takes `registers` for its own."""
        self.registers = registers
        self._exec_changed()

    def covers(self, known: Mask) -> bool:
        """Whether every active lane is among `known`."""
        return known == EVERY or self.exec & ~known & self.launched == 0

    def get(self, register: str) -> LaneWord:
        word = self.registers.get(register, UNSET)
        if word.older and self.may & ~word.written:
            return LaneWord(word.data, word.known, word.why | word.older)
        return unknown(word.why) if isinstance(word.data, Maybe) else word

    def read(self, operand: AsmOperand, index: int = 0) -> LaneWord:
        """One of an operand's 32-bit words, as a number."""
        if operand.constant is not None:
            return LaneWord(operand.constant >> 32 * index & WORD)
        if index >= len(operand.registers):
            return UNSET
        word = self.get(operand.registers[index])
        return word if operand.half is None else _halves(word)[operand.half]

    def write(self, operand: AsmOperand, word: LaneWord, index: int = 0) -> None:
        if index >= len(operand.registers):
            return
        register = operand.registers[index]
        if operand.half is not None:
            low, high = _halves(self.get(register))
            low, high = (low, word) if operand.half else (word, high)
            data = low.data & 0xFFFF | (high.data & 0xFFFF) << 16
            word = LaneWord(data, *resting((low, high)), halves=(low, high))
        self.put(register, word)

    def put(self, register: str, word: LaneWord) -> None:
        if not is_vector(register):
            self.registers[register] = word
            if register[0] == "e":
                self._exec_changed()
        elif self.exec == self.launched:
            self.registers[register] = word
        else:
            old = self.registers.get(register, UNSET)
            data, known = self.blend(self.exec, word, old)
            why, older = word.why, old.why | old.older
            if isinstance(self.exec, Maybe):
                why |= self.exec_why
            halves = word.halves and (
                word.halves[0]._replace(known=word.halves[0].known & self.exec),
                word.halves[1]._replace(known=word.halves[1].known & self.exec),
            )
            self.registers[register] = LaneWord(data, known, why, self.may, older, halves)

    def forget(self, registers: Iterable[str], why: int) -> None:
        word = unknown(why)
        for register in registers:
            self.put(register, word)

    def blend(self, mask: Mask, first: LaneWord, second: LaneWord) -> tuple[Any, Mask]:
        """`first` in the lanes of `mask`. A lane that may be either is known if they agree."""
        if first.known == 0:
            return second.data, second.known & ~mask
        may = bounds(mask)[1] & bounds(first.known)[1] & (1 << self.lanes) - 1
        data = np.where(spread(may, self.lanes), np.int64(first.data), second.data)
        agree = EVERY if isinstance(mask, int) else packed(data == second.data)
        return data, chosen(mask, first.known, second.known & agree)

    def read_mask(self, operand: AsmOperand, words: int = 0) -> tuple[Mask, int]:
        """Scalar registers as bits, some of which may be unknown, and what those rest on."""
        if not operand.registers or operand.is_vector:
            whole = (1 << 32 * (words or self.mask_registers)) - 1
            return either(0, whole) if operand.constant is None else operand.constant & whole, 0
        return self._bits(operand.registers)

    def _bits(self, registers: tuple[str, ...]) -> tuple[Mask, int]:
        found = []
        for register in registers[:2]:
            word = self.registers.get(register, UNSET)
            if word.known == 0:
                word = self.registers[register] = LaneWord(either(0, WORD), EVERY, word.why)
            found.append(word._replace(data=steady(word.data)) if drifts(word.data) else word)
        if len(found) == 1:
            return found[0].data, found[0].why
        low, high = found
        return combined(lambda a, b: a | b << 32, low.data, high.data), low.why | high.why

    def write_mask(self, registers: tuple[str, ...], mask: Mask, why: int) -> None:
        if not registers or is_vector(registers[0]):
            return
        for index, register in enumerate(registers[:2]):
            bits = combined(lambda whole, shift: whole >> shift & WORD, mask, 32 * index)
            self.registers[register] = LaneWord(bits, EVERY, why)
        if registers[0][0] == "e":
            self._exec_changed()

    def named(self, pair: str) -> tuple[str, ...]:
        """The registers of `exec` or `vcc`."""
        return (f"{pair}_lo", f"{pair}_hi")[: self.mask_registers]

    def mask_named(self, pair: str) -> tuple[Mask, int]:
        return self._bits(self.named(pair))

    def set_exec(self, mask: Mask, why: int) -> None:
        self.write_mask(self.named("exec"), mask, why)

    def _exec_changed(self) -> None:
        self.exec, self.exec_why = self.mask_named("exec")
        self.may = bounds(self.exec)[1]

    def lane_mask(self, truths: Any, known: Mask) -> Mask:
        """A bit for each active lane, as a comparison or a carry leaves."""
        if drifts(truths):
            truths = truths & spread(self.may & bounds(known)[1], self.lanes)
        bits: Mask = packed(truths)
        if not self.covers(known):
            bits = chosen(known, bits, either(0, EVERY))
        return bits & self.exec


def _halves(word: LaneWord) -> tuple[LaneWord, LaneWord]:
    low, high = word.data & 0xFFFF, word.data >> 16
    return word.halves or (
        LaneWord(low, word.known, word.why),
        LaneWord(high, word.known, word.why),
    )


def joined(first: dict[str, LaneWord], second: dict[str, LaneWord]) -> dict[str, LaneWord]:
    """What two paths agree on. A word of `first` that loses nothing stays the same object."""
    found = {}
    for register, word in first.items():
        other = second.get(register, UNSET)
        found[register] = word if word is other else _agreed(register, word, other)
    return found


def _agreed(register: str, word: LaneWord, other: LaneWord) -> LaneWord:
    if word.known == 0 and not word.halves:
        return word
    why = word.why | word.older | other.why | other.older
    if is_vector(register):
        if word.known == other.known and np.all(word.data == other.data) and not word.halves:
            return word
        sure = bounds(word.known)[0] & bounds(other.known)[0] & packed(word.data == other.data)
        return word if sure == word.known and not word.halves else LaneWord(word.data, sure, why)
    if other.known != 0 and word.data == other.data:
        return word
    if register[0] != "e" or other.known == 0:
        return unknown(why)
    # Lanes that are idle on both paths stay idle. `written` marks a mask that is already this wide.
    may = bounds(word.data)[1] | bounds(other.data)[1]
    return word if word.written == may else LaneWord(either(0, may), EVERY, why, may)
