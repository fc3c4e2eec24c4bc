"""Small layouts whose every cell has room for its text."""

MMA = (
    "tensor<16x16xf32, #ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, "
    "warpsPerCTA = [1, 2], instrShape = [16, 8]}>>"
)
BLOCKED = (
    "#ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [8, 4], warpsPerCTA = [2, 1], "
    "order = [1, 0]}>"
)
REPLICATED = f"tensor<4x16xf16, {BLOCKED}>"
CUBE = (
    "tensor<4x8x8xf16, #ttg.blocked<{sizePerThread = [1, 1, 2], threadsPerWarp = [2, 4, 4], "
    "warpsPerCTA = [2, 2, 1], order = [2, 1, 0]}>>"
)
SWIZZLE = "Sw<2,2,2> o (8,16):(16,1)"
CK_DEFINES = {"Problem::kM": 64, "Problem::kK": 32, "sizeof(Problem::ADataType)": 2}
MARKUP = "</script><b>x"
