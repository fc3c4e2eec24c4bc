"""Finds the instructions that addresses, guards and branches depend on. Only those are run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from tilescope.kernels.ptx.effects import Effect, effect_of, space_of
from tilescope.kernels.ptx.flow import BasicBlock, FlowGraph
from tilescope.kernels.ptx.link import Operand, PtxInstruction


class KernelSlice:
    def __init__(self, graph: FlowGraph) -> None:
        self.graph = graph
        self.code = [one for block in graph.blocks for one in block.instructions]
        self.effects = {one: effect for one in self.code if (effect := effect_of(one))}
        self.generic_spaces = {"global"}.union(
            *(one.spaces for one in self.code if one.name == "cvta"),
            (address.space for one in self.effects for address in one.addresses if not one.spaces),
        )
        """Those that a generic address can point into."""
        self.followed: set[str] = set()
        """Spaces whose contents matter."""
        self.needed: set[str] = set()
        self._uses: dict[PtxInstruction, set[str]] = {}
        self._grow()
        self._bits = {name: 1 << index for index, name in enumerate(self.needed)}
        self._live = self._liveness()
        self._names: dict[BasicBlock, list[str]] = {}

    def runs(self, instruction: PtxInstruction) -> bool:
        return instruction in self._uses

    def live(self, block: BasicBlock) -> list[str]:
        """The registers that may be read from the start of `block` before they are written."""
        if block not in self._names:
            digits = f"{self._live[block]:b}"[::-1]
            self._names[block] = [n for n, d in zip(self._bits, digits, strict=False) if d == "1"]
        return self._names[block]

    def written(self, blocks: Iterable[BasicBlock], live_at: BasicBlock) -> list[str]:
        outs = {out for block in blocks for one in _all_of(block) for out in one.outs}
        return [name for name in self.live(live_at) if name in outs]

    def spaces(self, instruction: PtxInstruction) -> set[str]:
        space = space_of(instruction)
        return {space} if space else self.generic_spaces

    def _grow(self) -> None:
        makers: dict[str, list[PtxInstruction]] = defaultdict(list)
        pending: list[str] = []

        def use(one: PtxInstruction, operands: Iterable[Operand] = ()) -> None:
            names = {x.lstrip("!") for x in (one.guard, *operands) if x and isinstance(x, str)}
            self._uses.setdefault(one, set()).update(names)
            pending.extend(names)

        for block in self.graph.blocks:
            for one in _all_of(block):
                for out in one.outs:
                    makers[out].append(one)
            if block.last:
                use(block.last, block.last.ins)
        for one, effect in self.effects.items():
            if effect is Effect.COPY:
                use(one, (*_bases(one), *one.ins[:2]))
            elif effect is Effect.SYNCHRONISE:
                use(one)
            elif effect is Effect.UNSEEN or self.spaces(one) & {"shared", "global"}:
                use(one, _bases(one) if effect is not Effect.UNSEEN or not one.spaces else ())
        while pending:
            name = pending.pop()
            if name in self.needed or name == "_" or name not in makers:
                continue
            self.needed.add(name)
            for one in makers[name]:
                use(one, _bases(one) if one in self.effects else one.ins)
                if self.effects.get(one) is Effect.LOAD:
                    for writer in self._follow(self.spaces(one)):
                        use(writer, (*_bases(writer), *writer.ins))

    def _follow(self, spaces: set[str]) -> Iterator[PtxInstruction]:
        """The instructions that write to those of `spaces` that were not yet followed."""
        new = spaces - self.followed - {"global"}
        self.followed |= new
        for one, effect in self.effects.items() if new else ():
            writes = effect in (Effect.STORE, Effect.UPDATE) or "bulk" in one.modifiers
            if (writes or "expect_tx" in one.modifiers) and self.spaces(one) & new:
                yield one

    def _liveness(self) -> dict[BasicBlock, int]:
        reads, kills = {}, {}
        for block in self.graph.blocks:
            read = killed = 0
            for one in filter(self.runs, reversed(_all_of(block))):
                outs = sum(self._bits.get(out, 0) for out in set(one.outs))
                if not one.guard:
                    read, killed = read & ~outs, killed | outs
                read |= sum(self._bits.get(name, 0) for name in self._uses[one])
            reads[block], kills[block] = read, killed
        changed = True
        while changed:
            changed = False
            for block in reversed(self.graph.blocks):
                before = reads[block]
                for successor in block.successors:
                    reads[block] |= reads[successor] & ~kills[block]
                changed |= reads[block] != before
        return reads


def _all_of(block: BasicBlock) -> list[PtxInstruction]:
    return [*block.instructions, block.last] if block.last else block.instructions


def _bases(instruction: PtxInstruction) -> list[Operand]:
    return [address.base for address in instruction.addresses]
