"""One instruction's operands and modifiers.

>>> found = instruction_of("ds_read2_b32 v[2:3], v1 offset1:8")
>>> [operand.registers for operand in found.operands], found.number("offset1")
([('v2', 'v3'), ('v1',)], 8)
"""

import re
import struct
from functools import lru_cache
from typing import NamedTuple

from tilescope.errors import Error, quoted

_MOST_CHARACTERS = 2000
_MOST_REGISTERS = 32
_INTEGER = re.compile(r"-?(?:0x[0-9a-fA-F]{1,16}|0|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"-?[0-9]\.[0-9]{1,20}")
_REGISTERS = re.compile(r"([vsa]|ttmp)(?:([0-9]{1,4})(\.[lh])?|\[([0-9]{1,4})(?::([0-9]{1,4}))?\])")
_WRAPPED = re.compile(r"(-|neg\()?(\||abs\()?(sext\()?(.*?)[|)]*")
_PAIRS = {"vcc": ("vcc_lo", "vcc_hi"), "exec": ("exec_lo", "exec_hi")}
_SINGLES = {"vcc_lo", "vcc_hi", "exec_lo", "exec_hi", "m0", "scc"}

SHARED_APERTURE = 0x7000 << 32
"""Where flat addresses reach the LDS."""
PRIVATE_APERTURE = 0x7100 << 32
_CONSTANTS = {"null": 0, "src_shared_base": SHARED_APERTURE, "src_private_base": PRIVATE_APERTURE}


class AsmOperand(NamedTuple):
    """Registers or a constant. With neither it is a label, `off`, or something not modelled."""

    text: str
    registers: tuple[str, ...] = ()
    constant: int | None = None
    half: int | None = None
    """0 for `v1.l`, and 1 for `v1.h`."""
    negated: bool = False
    absolute: bool = False
    extended: bool = False

    @property
    def is_vector(self) -> bool:
        return bool(self.registers) and is_vector(self.registers[0])


class AsmInstruction(NamedTuple):
    opcode: str
    operands: tuple[AsmOperand, ...]
    modifiers: dict[str, str]

    def number(self, modifier: str) -> int:
        text = self.modifiers.get(modifier, "0")
        if not _INTEGER.fullmatch(text) or abs(int(text, 0)) >> 32:
            raise Error(f"{modifier} takes a number, not {quoted(text)}")
        return int(text, 0)

    def bits(self, modifier: str, default: int) -> list[int]:
        """One for each source, from such as `op_sel:[0,1]`."""
        given = [int(bit) for bit in re.findall("[01]", self.modifiers.get(modifier, ""))]
        return given + [default] * 3

    def taking(self, count: int) -> tuple[AsmOperand, ...]:
        if len(self.operands) != count:
            raise Error(f"{self.opcode} takes {count} operands, not {len(self.operands)}")
        return self.operands


def is_vector(register: str) -> bool:
    return register[0] in "va" and register[1] != "c"


def instruction_of(text: str) -> AsmInstruction:
    if len(text) > _MOST_CHARACTERS:
        raise Error(f"an instruction is longer than {_MOST_CHARACTERS:,} characters")
    if text.count("[") != text.count("]") or text.count("(") != text.count(")"):
        raise Error("a bracket is not closed")
    opcode, *rest = text.split(maxsplit=1)
    parts = re.split(r",(?![^\[(]*[\])])", rest[0]) if rest else []
    if not all(part.strip() for part in parts):
        raise Error(f"an operand of {opcode} is missing")
    trailing = parts[-1].split()[1:] if parts else []
    modifiers = {name: value for name, _, value in (word.partition(":") for word in trailing)}
    return AsmInstruction(opcode, tuple(_operand(part.split()[0]) for part in parts), modifiers)


@lru_cache(maxsize=4096)
def _operand(text: str) -> AsmOperand:
    if _INTEGER.fullmatch(text):
        return AsmOperand(text, constant=int(text, 0))
    if _FLOAT.fullmatch(text):
        return AsmOperand(text, constant=int.from_bytes(struct.pack("<f", float(text)), "little"))
    wrapped = _WRAPPED.fullmatch(text)
    assert wrapped, "every part is optional"
    negated, absolute, extended = map(bool, wrapped.groups()[:3])
    name, half = wrapped[4], None
    registers = _PAIRS.get(name, (name,) * (name in _SINGLES))
    if found := _REGISTERS.fullmatch(name):
        first = int(found[2] or found[4])
        numbers = range(first, int(found[5] or first) + 1)
        if not 0 < len(numbers) <= _MOST_REGISTERS:
            raise Error(f"{quoted(name)} is no range of registers")
        registers = tuple(f"{found[1]}{number}" for number in numbers)
        half = int(found[3] == ".h") if found[3] else None
    return AsmOperand(text, registers, _CONSTANTS.get(name), half, negated, absolute, extended)
