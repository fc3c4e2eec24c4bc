"""The shared-memory layouts that TileLang 0.1.16 makes for a buffer's last two dimensions."""

from dataclasses import dataclass, replace

from tilescope.core.axes import flatten, shape_text
from tilescope.core.dtypes import DType
from tilescope.dialects.tilelang.forward import ForwardMap, coordinates
from tilescope.dialects.tilelang.methods import expand
from tilescope.errors import Error, Missing
from tilescope.ir.node import UOp

_VECTOR_BITS = 128
_WIDTHS = (128, 64, 32)
_SINCE = "this is the 32-byte swizzle of TileLang 0.1.16; 0.1.7 pads these rows instead"


@dataclass(frozen=True)
class TileBuffer:
    shape: tuple[int, ...]
    dtype: DType | None

    @property
    def bits(self) -> int:
        if self.dtype is None:
            hint = "say what the buffer holds, for example --dtype f16"
            raise Missing("the swizzle depends on the element type", hint=hint, option="dtype")
        if _VECTOR_BITS % self.dtype.bits:
            raise Error(f"elements of {self.dtype.bits} bits do not fill 16 bytes")
        return self.dtype.bits

    @property
    def matrix(self) -> tuple[int, ...]:
        if len(self.shape) < 2:
            raise Error("a swizzle needs a buffer of two or more dimensions")
        return self.shape[-2:]

    def fits(self, width: int) -> bool:
        """Whether its rows are made of whole pieces of `width` bytes."""
        return self.matrix[1] * self.bits % (8 * width) == 0

    def stacked(self, index: tuple[UOp, ...], sizes: tuple[int, ...]) -> ForwardMap:
        """The map of one matrix, repeated over the leading dimensions."""
        one = ForwardMap(self.matrix, index, stated_sizes=sizes, dtype=self.dtype)
        return expand(one, self.shape[:-2])


def linear(buffer: TileBuffer) -> ForwardMap:
    offset = flatten(coordinates(buffer.shape), buffer.shape)
    return ForwardMap(buffer.shape, (offset,), dtype=buffer.dtype)


def banked(width: int, buffer: TileBuffer) -> ForwardMap:
    rows, _ = buffer.matrix
    if rows != 4 and rows % 8:
        raise Error(f"a swizzled buffer has 4 rows or a multiple of 8, not {rows}")
    if not buffer.fits(width):
        raise Error(
            f"the rows of a {shape_text(buffer.shape)} {buffer.dtype} buffer are no multiple "
            f"of this swizzle's {width} bytes"
        )
    return _in_column_blocks(width, buffer)


def _in_column_blocks(width: int, buffer: TileBuffer) -> ForwardMap:
    """Blocks of `width` bytes a row, outermost, in which the row permutes 16-byte vectors."""
    (rows, columns), (i, j) = buffer.matrix, coordinates(buffer.matrix)
    vector, block = _VECTOR_BITS // buffer.bits, 8 * width // buffer.bits
    phase = i % 8 // (128 // width)
    index = j // block, i, j % block ^ phase * vector
    return buffer.stacked(index, (-(-columns // block), rows, block))


def _padded(buffer: TileBuffer, bits: int) -> ForwardMap:
    (rows, columns), (i, j) = buffer.matrix, coordinates(buffer.matrix)
    pitch = columns + (0 if columns * bits % 256 else _VECTOR_BITS // bits)
    return buffer.stacked((i * pitch + j,), ((rows - 1) * pitch + columns,))


def _doubles(buffer: TileBuffer, k_major: bool) -> ForwardMap:
    """4x16 blocks, in which the row permutes single elements, or else groups of four."""
    (rows, columns), (i, j) = buffer.matrix, coordinates(buffer.matrix)
    index = j // 16, i // 4, i % 4 * 16 + (j % 16 ^ i % 4 * (1 if k_major else 4))
    return buffer.stacked(index, (-(-columns // 16), -(-rows // 4), min(rows, 4) * 16))


def general(buffer: TileBuffer, k_major: bool = True, allow_pad: bool = True) -> ForwardMap:
    if not allow_pad:
        return wgmma(buffer, None, k_major)
    if buffer.bits == 64 and buffer.fits(128):
        return _doubles(buffer, k_major)
    width = next(filter(buffer.fits, _WIDTHS), None)
    if not width or buffer.bits == 64 or (buffer.bits == 8 and not k_major):
        return _padded(buffer, buffer.bits)
    return replace(banked(width, buffer), notes=(_SINCE,) * (width == 32))


def wgmma(buffer: TileBuffer, continuity: int | None = None, k_major: bool = True) -> ForwardMap:
    if buffer.bits != 64:
        return tcgen05(buffer)
    rows, columns = buffer.matrix
    if (columns if continuity is None or continuity < 0 else continuity) % 16 == 0:
        return _doubles(buffer, k_major)
    return linear(buffer) if rows % 8 else banked(32, buffer)


def tcgen05(buffer: TileBuffer, continuity: int | None = None, k_major: bool = True) -> ForwardMap:
    """The widest swizzle that fits, and never padding. TileLang ignores the last two as well."""
    if buffer.bits == 64:
        raise Error("tcgen05 has no layout for 64-bit elements")
    if not buffer.fits(16):
        raise Error(f"rows of {buffer.matrix[1]} {buffer.dtype} are no multiple of 16 bytes")
    width = next(filter(buffer.fits, _WIDTHS), None)
    return banked(width, buffer) if width and buffer.matrix[0] % 8 == 0 else linear(buffer)


def mma(buffer: TileBuffer, is_smooth: bool = False) -> ForwardMap:
    if is_smooth or not buffer.fits(64):
        return linear(buffer)
    return _in_column_blocks(min(buffer.matrix[1] * buffer.bits // 8, 128), buffer)


def volta(buffer: TileBuffer, is_a: bool = True, k_inner: bool = True) -> ForwardMap:
    (rows, columns), (i, j) = buffer.matrix, coordinates(buffer.matrix)
    if k_inner and rows % 32 == 0 and columns % 32 == 0:
        within = i % 4 * 4 + (i // 16 ^ i // 8 ^ j // 16) % 2 * 2 + (i // 4 ^ j // 8) % 2
        offset = flatten([j // 4, i // 16, within, j % 4], [1, rows // 16, 16, 4])
    elif rows % 4 == 0 and columns % 64 == 0:
        line, half = (j // 16 % 4, j // 8 % 2) if is_a else (j // 8 % 4, j // 32 % 2)
        digits = [i // 4, line, j // 64, half, i % 4 ^ line, j % 8]
        offset = flatten(digits, [1, 4, columns // 64, 2, 4, 8])
    else:
        return _padded(buffer, 16)
    return buffer.stacked((offset,), (rows * columns,))
