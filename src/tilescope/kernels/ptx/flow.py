"""A kernel's basic blocks, numbered so that running the lowest waiting one makes lanes meet again.

Each loop is a run of numbers from its head to an empty latch, which all its back edges go through.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from tilescope import limits
from tilescope.errors import TooLarge
from tilescope.kernels.graphs import post_dominators, postorder, reversed_edges
from tilescope.kernels.ptx.link import LinkedKernel, PtxInstruction

_ENDS_A_BLOCK = ("bra", "brx", "trap")


@dataclass(eq=False)
class BasicBlock:
    instructions: list[PtxInstruction] = field(default_factory=list)
    last: PtxInstruction | None = None
    """The branch, barrier or trap that ends it."""
    successors: list["BasicBlock"] = field(default_factory=list)
    """A branch's targets, and then the next block if it can be reached."""
    rank: int = -1
    head: "BasicBlock | None" = None
    """Set on a latch."""


def is_barrier(instruction: PtxInstruction) -> bool:
    return instruction.name in ("bar", "barrier") and not (
        "warp" in instruction.modifiers or "cluster" in instruction.modifiers
    )


class FlowGraph:
    def __init__(self, kernel: LinkedKernel) -> None:
        self.kernel = kernel
        self.entry, self.exit = _split(kernel)
        self.blocks: list[BasicBlock] = []
        self._rank(self.reachable([self.entry]) - {self.exit}, self.entry, 0)
        self.blocks.append(self.exit)
        for rank, block in enumerate(self.blocks):
            block.rank = rank
        self._regions: dict[BasicBlock, tuple[set[BasicBlock], BasicBlock]] = {}

    def reachable(
        self, starts: Iterable[BasicBlock], stop: BasicBlock | None = None
    ) -> set[BasicBlock]:
        seen: set[BasicBlock] = set()
        pending = list(starts)
        while pending:
            block = pending.pop()
            if block is not stop and block not in seen:
                seen.add(block)
                pending += block.successors
        return seen

    def region(self, origin: BasicBlock) -> tuple[set[BasicBlock], BasicBlock]:
        """The blocks that a choice at `origin` decides on, and where all paths have met again."""
        if origin not in self._regions:
            join = self._post_dominators.get(origin, self.exit)
            while True:
                inside = self.reachable(origin.successors, join)
                latest = max((b.rank for b in inside if not self.doomed(b)), default=-1)
                if join is self.exit or max(latest, origin.rank) < join.rank:
                    break
                join = self._post_dominators[join]
            self._regions[origin] = inside, join
        return self._regions[origin]

    def looped(self) -> set[BasicBlock]:
        return {b for end in self.blocks if end.head for b in self.blocks[end.head.rank : end.rank]}

    def doomed(self, block: BasicBlock) -> bool:
        """Whether every path from it ends in a trap, as after a failed assertion."""
        return block in self._doomed

    @cached_property
    def _doomed(self) -> set[BasicBlock]:
        doomed: set[BasicBlock] = set()
        for block in reversed(self.blocks[:-1]):
            if doomed.issuperset(block.successors):
                doomed.add(block)
        return doomed

    @cached_property
    def _post_dominators(self) -> dict[BasicBlock, BasicBlock]:
        return post_dominators({block: block.successors for block in self.blocks}, self.exit)

    def _rank(self, blocks: set[BasicBlock], start: BasicBlock, depth: int) -> None:
        """Appends `blocks` in topological order of their cycles, found as Kosaraju did."""
        if depth > limits.NESTING:
            span = self.kernel.module.span(self.kernel.function.position)
            raise TooLarge(f"loops nest more than {limits.NESTING} deep", span)
        edges = {block: [s for s in block.successors if s in blocks] for block in blocks}
        sources = reversed_edges(edges)
        done: set[BasicBlock] = set()
        for head in reversed(postorder(start, edges, set())):
            cycle = postorder(head, sources, done)
            if len(cycle) > 1 or (cycle and head in edges[head]):
                latch = BasicBlock(successors=[head], head=head)
                for block in cycle:
                    block.successors = [latch if s is head else s for s in block.successors]
                self._rank(set(cycle), head, depth + 1)
                self.blocks.append(latch)
            else:
                self.blocks += cycle


def _split(kernel: LinkedKernel) -> tuple[BasicBlock, BasicBlock]:
    """The entry and the exit."""
    code = kernel.instructions
    enders = {i for i, one in enumerate(code) if one.name in _ENDS_A_BLOCK or is_barrier(one)}
    targets = {kernel.labels[label] for i in enders for label in code[i].targets}
    starts = sorted({0, len(code), *targets, *(i + 1 for i in enders)})
    blocks = {start: BasicBlock() for start in starts}
    for start, end in pairwise(starts):
        block = blocks[start]
        block.instructions = code[start:end]
        if end - 1 in enders:
            block.last = block.instructions.pop()
            block.successors = [blocks[kernel.labels[label]] for label in block.last.targets]
        if not block.last or block.last.guard or is_barrier(block.last):
            block.successors.append(blocks[end])
    return BasicBlock(successors=[blocks[0]]), blocks[len(code)]
