"""TileLang's `Fragment` and `Layout`: as printed, as source, and as live objects."""

_SOURCE_SIGNS = (
    r"\.(?:(?<=\bT\.)|(?<=\blayout\.)|(?<=\blanguage\.)|(?<=\btilelang\.))"
    r"(?:(?:Partial)?Fragment|Layout)\(|forward_(?:thread_|index_)?fn ?=(?= ?lambda)"
    r"|Layout\([^\n]{1,80}?, lambda\b|Fragment\([^\n]{1,80}?,\s{1,40}(?:lambda\b|forward_)"
    r"|make_(?:(?:[a-z_\d]{1,13}_)?swizzled_layout|mma_swizzle_layout|linear_layout"
    r"|gemm_fragment_8x8\w{0,11}|fully_replicated_layout_fragment)\("
    r"(?![^\n;]{0,200}+;)"  # C++ may have functions of these names.
)
_SHAPE_AND_ARROW = r"[(<][(\[][^\n>]{0,200}+(?:(?<=[)\]] -)|(?<=\]-))>"
PRINTED_SIGNS = (
    rf"Fragment(?:{_SHAPE_AND_ARROW}|<thread=| Shape: \[)|Layout(?:{_SHAPE_AND_ARROW}| Shape: \[)"
    r"|infer(?:r|enc)ed layout:"
)
SIGNS = f"{PRINTED_SIGNS}|{_SOURCE_SIGNS}"
