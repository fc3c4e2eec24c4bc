"""CUTLASS's layouts of scale factors: in tcgen05's chunks, or one for each block of a matrix."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import CuteLayout, concatenate
from tilescope.dialects.cute.algebra.smem import scale_chunk, scales_over
from tilescope.dialects.cute.algebra.tuples import ONE, ZERO, Static
from tilescope.errors import CannotTell, Error
from tilescope.interpreter.program import Vocabulary, describe, integer
from tilescope.interpreter.values import Open

_SIDES = {"A": (0, 2), "B": (1, 2), "D": (0, 1)}


def _major(major: Any) -> str:
    if major not in ("K", "MN"):
        raise Error(f"expected UMMA::Major::K or MN, not {describe(major)}")
    return str(major)


def _any_problem() -> tuple[Open, ...]:
    return (Open(CannotTell("this is only a type; tile_atom_to_shape_SFA gives its values")),) * 4


@dataclass(frozen=True)
class ScaleConfig:
    """`Sm1xxBlockScaledConfig`, and `Sm1xxBlockScaledOutputConfig`."""

    vector: int
    major: str = "K"

    @staticmethod
    def of(vector: Any, major: Any = "K") -> "ScaleConfig":
        return ScaleConfig(integer(vector), _major(major))

    def over(self, problem: Any, *_: Any, operand: str) -> Any:
        """The factors of A, B or D, for a problem of (M, N, K) or (M, N, K, L)."""
        batches = problem[3:] or (1,) * (operand == "D")
        sides = (problem[at] for at in _SIDES[operand])
        return scales_over((*sides, *batches), self.vector, self.major)

    def layout_type(self) -> Any:
        return self.over(_any_problem(), operand="A")


@dataclass(frozen=True)
class BlockwiseConfig:
    """`Sm90BlockwiseScaleConfig` and its kin: the elements of a block all have one offset."""

    block: tuple[int, ...]
    majors: tuple[str, str]

    @staticmethod
    def of(m: Any, n: Any, k: Any, of_a: Any = "MN", of_b: Any = "MN") -> "BlockwiseConfig":
        return BlockwiseConfig(tuple(map(integer, (m, n, k))), (_major(of_a), _major(of_b)))

    def _counts(self, sizes: Any, operand: str) -> list[Any]:
        return [tuples.ceil_div(sizes[at], self.block[at]) for at in _SIDES[operand]]

    def _matrix(self, rows: Any, depth: Any, operand: str, major: str) -> CuteLayout:
        side = _SIDES[operand][0]
        down, across = (ONE, rows) if major == "MN" else (depth, ONE)
        shape = (Static(self.block[side]), rows), (Static(self.block[2]), depth)
        return CuteLayout(shape, ((ZERO, down), (ZERO, across)))

    def in_tile(self, tile: Any, operand: str) -> CuteLayout:
        rows, depth = map(Static, self._counts(tuples.product_each(tile), operand))
        return self._matrix(rows, depth, operand, self.majors[0])  # CUTLASS takes A's for B too.

    def over(self, problem: Any, operand: str) -> CuteLayout:
        rows, depth = self._counts(problem, operand)
        one = self._matrix(rows, depth, operand, self.majors[operand == "B"])
        return concatenate(*one.modes, CuteLayout((*problem, 1)[3], rows * depth))

    def layout_type(self, operand: str) -> CuteLayout:
        return self.over(_any_problem(), operand)


_CHIPS = ("90", "100", "120")
SCALE_CONFIGS = Vocabulary(
    functions={
        f"sm{chip}_trivial_blockwise_scale_config": lambda tile: BlockwiseConfig.of(
            *tuples.product_each(tile)
        )
        for chip in _CHIPS
    },
    templates={
        **{f"Sm1xxBlockScaled{kind}Config": ScaleConfig.of for kind in ("", "Output")},
        **{f"Sm{chip}BlockwiseScaleConfig": BlockwiseConfig.of for chip in (*_CHIPS, "1xx")},
    },
    methods={
        ScaleConfig: {
            **{f"tile_atom_to_shape_SF{x}": partial(ScaleConfig.over, operand=x) for x in _SIDES},
            **{f"deduce_layoutSF{x}": ScaleConfig.layout_type for x in _SIDES},
        },
        BlockwiseConfig: {
            f"{name}{x}": partial(method, operand=x)
            for x in "AB"
            for name, method in (
                ("tile_atom_to_shape_SF", BlockwiseConfig.over),
                ("deduce_layoutSF", BlockwiseConfig.layout_type),
                ("smem_atom_layoutSF", BlockwiseConfig.in_tile),
            )
        },
    },
    attributes={
        ScaleConfig: {
            "SFVecSize": lambda config: config.vector,
            "SfAtom": lambda config: scale_chunk(config.vector, config.major),
            "LayoutSF": ScaleConfig.layout_type,
            "Blk_MN": lambda _: Static(128),
            "Blk_SF": lambda _: Static(4),
        },
        BlockwiseConfig: {
            f"LayoutSF{x}": partial(BlockwiseConfig.layout_type, operand=x) for x in "AB"
        },
    },
)
