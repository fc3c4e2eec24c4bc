"""The shared-memory layouts that Hopper's and Blackwell's tensor cores read (GMMA and UMMA).

>>> print(smem_atom("K", "SW128", 16))
Sw<3,4,3> o smem_ptr[16b](unset) o (_8,_64):(_64,_1)
"""

from typing import Any, NamedTuple

from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteLayout,
    PointerFlag,
    concatenate,
    static_layout,
)
from tilescope.dialects.cute.algebra.steps import recorded
from tilescope.dialects.cute.algebra.tiling import tile_to_shape, tiled_divide
from tilescope.dialects.cute.algebra.tuples import Nested, Tag, static, text
from tilescope.errors import Error


class Pattern(NamedTuple):
    """`rows` runs of `row_bytes` contiguous bytes, whose addresses go through `swizzle`."""

    swizzle: Swizzle
    row_bytes: int
    rows: int = 8
    majors: tuple[str, ...] = ("K", "MN")


PATTERNS = {
    "SW128": Pattern(Swizzle(3, 4, 3), 128),
    "SW64": Pattern(Swizzle(2, 4, 3), 64),
    "SW32": Pattern(Swizzle(1, 4, 3), 32),
    "INTER": Pattern(Swizzle(0, 4, 3), 16),
    "SW128_32B": Pattern(Swizzle(2, 5, 2), 128, rows=4, majors=("MN",)),
}


def smem_atom(major: str, name: str, bits: int) -> Composed:
    """`Layout_{major}_{name}_Atom` over (M or N, K), for elements `bits` wide."""
    swizzle, row_bytes, rows, majors = PATTERNS[name]
    if major not in majors:
        raise Error(f"the {name} atom is {' or '.join(majors)} major, not {text(major)}")
    if bits < 1 or row_bytes * 8 % bits:
        raise Error(f"the {row_bytes}-byte rows of {name} do not hold whole {bits}-bit elements")
    run = row_bytes * 8 // bits
    order = 1 if major == "K" else -1
    return Composed(
        swizzle, PointerFlag(bits), static_layout((rows, run)[::order], (run, 1)[::order])
    )


def widest_pattern(run_bits: int) -> str | None:
    """The pattern of eight rows whose rows are the longest that divide a contiguous run."""
    fits = (n for n, p in PATTERNS.items() if p.rows == 8 and run_bits % (p.row_bytes * 8) == 0)
    return next(fits, None)


def widest_smem_atom(major: str, bits: int, mn: int, k: int) -> Composed:
    """The atom that CUTLASS's builders choose: the longest rows that divide the tile."""
    name = widest_pattern((k if major == "K" else mn) * bits)
    if not name or mn % 8 or k % 8:
        raise Error(f"no {major}-major atom of {bits}-bit elements divides a {mn}x{k} tile")
    return smem_atom(major, name, bits)


def umma_smem_atom(major: str, bits: int, mn: int, k: int) -> Composed:
    """`sm100_smem_selector`. Only one pattern lets tcgen05 transpose 32-bit elements."""
    if major == "K" or bits != 32:
        return widest_smem_atom(major, bits, mn, k)
    if mn % 32:
        raise Error(f"an MN-major tile of 32-bit elements has a multiple of 32 rows, not {mn}")
    return smem_atom(major, "SW128_32B", bits)


def scale_chunk(vector: int, major: str = "K") -> CuteLayout:
    """512 scale factors: four along K for each of 128 rows. Each serves `vector` elements.

    >>> print(scale_chunk(16))
    ((_32,_4),(_16,_4)):((_16,_4),(_0,_1))
    """
    sides = static_layout((32, 4), (16, 4)), static_layout((vector, 4), (0, 1))
    return concatenate(*(sides if major == "K" else sides[::-1]))


def scales_over(shape: Any, vector: int, major: str = "K") -> Any:
    """Chunks follow each other along the major side first."""
    order = (1, 0) if major == "K" else (0, 1)
    return tile_to_shape(scale_chunk(vector, major), shape, static((*order, *range(2, len(shape)))))


@recorded
def tile_to_mma_shape(atom: Any, shape: Nested, order: Nested = Tag.COLUMN_MAJOR) -> Any:
    """`atom` tiled to ((rows, columns of one MMA), MMAs down, MMAs across, stages...)."""
    if len(tuples.modes_of(shape)) < 3 or len(tuples.modes_of(shape[0])) != 2:
        raise Error(f"expected ((M, K) of one MMA, MMAs in M, MMAs in K, ...), not {text(shape)}")
    whole = (*zip(shape[0], shape[1:3], strict=True), *shape[3:])
    return tiled_divide(tile_to_shape(atom, whole, order), tuples.product_each(shape[0]))
