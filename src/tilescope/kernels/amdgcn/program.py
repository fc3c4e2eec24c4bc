"""A kernel's statements as steps, in basic blocks, and where the two sides of a branch meet."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from tilescope import limits
from tilescope.errors import Error, TooLarge, located, quoted
from tilescope.kernels.amdgcn.arguments import KernelStart
from tilescope.kernels.amdgcn.compute import compute_step, dual_step, nothing
from tilescope.kernels.amdgcn.memory import MEMORY_OPCODE, MemoryDecoder, WaveAccess
from tilescope.kernels.amdgcn.operands import AsmOperand, instruction_of
from tilescope.kernels.amdgcn.read import AsmModule, AsmStatement
from tilescope.kernels.amdgcn.wave import Wave, unknown
from tilescope.kernels.graphs import post_dominators
from tilescope.kernels.trace import Site

_ENDS_A_BLOCK = re.compile(r"s_(c?branch|setpc|endpgm|trap|barrier)")
_CONDITION = re.compile(r"s_cbranch_(?:(scc)([01])|(vcc|exec)(n?)z)$")
_LEAVES_LOOP = re.compile(r"s_(?:andn2|and_not1)_b\d+\s+exec(?:_lo)?, *exec(?:_lo)?,")
_WRITES_EXEC = re.compile(r"\w+(?:save|wr)exec|v_cmpx|\w+\s+exec")
_CALL_CHANGES = [*(f"v{i}" for i in range(32)), *(f"s{i}" for i in range(32)), "scc"]
"""Results come back in these. A caller reads no other register that a call may have changed."""


@dataclass(eq=False)
class AsmBlock:
    last: AsmStatement
    steps: list[Callable[[Wave], Sequence[WaveAccess] | None]] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    successors: list[int] = field(default_factory=list)
    """With a `condition`, where to go if it is zero and if it is not."""
    condition: str = ""
    """`scc`, `vcc` or `exec`."""
    loops: bool = False
    """Its branch on EXEC repeats a loop until every lane has left."""
    departed: AsmOperand | None = None
    """The registers in which that loop gathers the lanes that have left."""


class AsmProgram:
    """The last block is the exit, and is empty."""

    def __init__(self, module: AsmModule, start: KernelStart) -> None:
        self.start, body = start, module.body(start.kernel)
        if len(body) > limits.KERNEL_INSTRUCTIONS:
            most = f"{limits.KERNEL_INSTRUCTIONS:,}"
            raise TooLarge(f"the kernel has more than {most} instructions", start.kernel.span)
        code = module.statements[body.start : body.stop]
        if not any(
            statement.text.startswith(("s_endpgm", "s_trap", "s_cbranch", "s_branch"))
            for statement in code
        ):
            raise Error(f"{quoted(start.kernel.name)} has no s_endpgm", start.kernel.span)
        labels = {name: at - body.start for name, at in module.labels.items() if at in body}
        cuts = {at + 1 for at, statement in enumerate(code) if _ENDS_A_BLOCK.match(statement.text)}
        cuts |= {at for name, at in labels.items() if not name.startswith(".Ltmp")}
        firsts = sorted({0, len(code), *cuts})
        numbers = {first: number for number, first in enumerate(firsts)}
        self._labels = {name: numbers[at] for name, at in labels.items() if at in numbers}
        self._labels |= {n: len(firsts) - 1 for n, at in module.labels.items() if at == body.stop}
        self.exit = len(firsts) - 1
        self.blocks = [self._block(code[a:b], a, numbers[a]) for a, b in pairwise(firsts)]
        self.blocks.append(AsmBlock(code[-1]))

    def _block(self, code: list[AsmStatement], first: int, number: int) -> AsmBlock:
        block = AsmBlock(code[-1], successors=[number + 1])
        for order, statement in enumerate(code, first):
            with located(statement.span):
                if _ENDS_A_BLOCK.match(statement.text):
                    self._end(block, code, number)
                else:
                    self._add(block, statement, order)
        return block

    def _add(self, block: AsmBlock, statement: AsmStatement, order: int) -> None:
        first, *second = map(instruction_of, map(str.strip, _halves(statement.text)))
        if MEMORY_OPCODE.match(first.opcode):
            decoder = MemoryDecoder(order, statement, first, self.start)
            block.steps.append(decoder.step())
            block.sites += decoder.sites
        elif first.opcode.startswith(("s_swappc", "s_call")):
            self._add_call(block, statement, order)
        elif first.opcode.startswith(("s_", "v_")) or first.operands:
            why = self.start.origins.bit(f"the result of {first.opcode}, which is not followed")
            step = compute_step(first, why)
            if second and first.operands:
                step = dual_step(step, compute_step(second[0], why), first.operands[0])
            block.steps += [step] * (step is not nothing)

    def _add_call(self, block: AsmBlock, statement: AsmStatement, order: int) -> None:
        site = Site(order, "call", statement.line, statement.frames, "shared", "store", 0)
        why = self.start.origins.bit("a function that was not inlined, and is not followed")

        def step(wave: Wave) -> list[WaveAccess]:
            wave.forget(_CALL_CHANGES, why)
            return [WaveAccess(site, unknown(why), wave.may)]

        block.steps.append(step)
        block.sites.append(site)

    def _end(self, block: AsmBlock, code: list[AsmStatement], number: int) -> None:
        opcode, *operands = block.last.text.split()
        if opcode.startswith(("s_endpgm", "s_trap")):
            block.successors = [] if opcode == "s_trap" else [self.exit]
        elif opcode.startswith("s_setpc"):  # A branch too long for `s_branch` computes its target.
            names = re.findall(r"\((\.LBB\w+)-", " ".join(s.text for s in code[-6:]))
            if not names:
                raise Error("a jump to a computed address is not followed")
            block.successors = [self._target(names[-1:])]
        elif found := _CONDITION.match(opcode):
            block.condition, target = found[1] or found[3], self._target(operands)
            if_set = found[2] == "1" or found[4] == "n"
            block.successors = [number + 1, target] if if_set else [target, number + 1]
            change = next((s.text for s in code[::-1] if _WRITES_EXEC.match(s.text)), "")
            if block.condition == "exec":
                if _LEAVES_LOOP.match(change):
                    block.departed = instruction_of(change).operands[-1]
                block.loops = bool(block.departed) or (if_set and target == number)
                block.loops |= if_set and target <= number and change.startswith("s_xor")
        elif opcode == "s_branch":
            block.successors = [self._target(operands)]
        elif not opcode.startswith("s_barrier"):
            raise Error(f"the branch {quoted(opcode)} is not known")

    def _target(self, operands: list[str]) -> int:
        if len(operands) != 1 or operands[0] not in self._labels:
            raise Error(f"the kernel has no label {quoted(' '.join(operands))}")
        return self._labels[operands[0]]

    def reachable(self, starts: Sequence[int], stop: int | None = None) -> set[int]:
        seen, pending = set[int](), list(starts)
        while pending:
            if (number := pending.pop()) != stop and number not in seen:
                seen.add(number)
                pending += self.blocks[number].successors
        return seen

    def meeting(self, number: int) -> int:
        """The first block that all paths from this one pass, but for those that end in a trap."""
        return self._post_dominators.get(number, self.exit)

    @cached_property
    def _post_dominators(self) -> dict[int, int]:
        return post_dominators({n: b.successors for n, b in enumerate(self.blocks)}, self.exit)


def _halves(text: str) -> list[str]:
    halves = text.split("::")
    if len(halves) > 2 or not all(map(str.strip, halves)):
        raise Error("`::` joins two instructions")
    return halves
