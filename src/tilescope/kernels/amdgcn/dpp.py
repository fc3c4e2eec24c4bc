"""DPP: a vector instruction takes its first source from another lane of its row of 16."""

import re
from collections.abc import Callable

import numpy as np

from tilescope.kernels.amdgcn.masks import bounds
from tilescope.kernels.amdgcn.operands import AsmInstruction, AsmOperand
from tilescope.kernels.amdgcn.wave import LaneWord, Wave, packed, spread, steady
from tilescope.kernels.trace import Addresses

_Step = Callable[[Wave], None]
_MOVED = AsmOperand("the moved source", ("v_dpp",))
_MASKS = {"row_mask", "bank_mask", "bound_ctrl"}
_ROW = np.arange(16)


def _sources(instruction: AsmInstruction) -> Addresses | None:
    """For each lane of a row, the lane that it reads, which may lie outside the row."""
    controls = set(instruction.modifiers) - _MASKS
    control = controls.pop() if len(controls) == 1 else ""
    if control == "quad_perm":
        picks = [int(pick) for pick in re.findall("[0-3]", instruction.modifiers[control])]
        return _ROW & 12 | np.tile(picks, 4) if len(picks) == 4 else None
    if control in ("row_mirror", "row_half_mirror"):
        return _ROW ^ (7 if "half" in control else 15)
    n = instruction.number(control) & 15 if control.startswith("row_") else 0
    return {
        "row_shl": _ROW + n,
        "row_shr": _ROW - n,
        "row_ror": _ROW - n & 15,
        "row_xmask": _ROW ^ n,
        "row_share": np.full(16, n),
        "row_newbcast": np.full(16, n),
    }.get(control)


def dpp_step(
    instruction: AsmInstruction, build: Callable[[AsmInstruction], _Step], forget: _Step
) -> _Step:
    """`build` makes the step of an instruction without DPP. `forget` serves where we cannot."""
    row, operands = _sources(instruction), instruction.operands
    whole = [o for o in operands[:2] if o.is_vector and o.text == o.registers[0]]
    if row is None or len(whole) < 2 or not {"row_mask", "bank_mask"} <= set(instruction.modifiers):
        return forget
    result, source, *rest = operands
    rows, banks = instruction.number("row_mask"), instruction.number("bank_mask")
    plain = build(AsmInstruction(instruction.opcode[: -len("_dpp")], (result, _MOVED, *rest), {}))

    def step(wave: Wave) -> None:
        if not isinstance(wave.exec, int):
            return forget(wave)
        lanes, word, old = np.arange(wave.lanes), wave.read(source), wave.read(result)
        wanted = row[lanes & 15]
        others = lanes & ~15 | wanted & 15
        valid = (wanted >> 4 == 0) & spread(wave.exec, wave.lanes)[others]
        known = spread(bounds(word.known)[0], wave.lanes)[others] | ~valid
        data = np.broadcast_to(steady(word.data), wave.lanes)[others] * valid
        wave.registers[_MOVED.registers[0]] = LaneWord(
            data, packed(known), word.why | wave.exec_why
        )
        plain(wave)
        writes = rows >> (lanes >> 4) & banks >> (lanes >> 2 & 3) & 1 != 0
        if "bound_ctrl" not in instruction.modifiers:  # With it, a missing source reads as 0.
            writes &= valid
        new = wave.read(result)
        kept = old.why * (not writes.all())
        return wave.write(result, LaneWord(*wave.blend(packed(writes), new, old), new.why | kept))

    return step
