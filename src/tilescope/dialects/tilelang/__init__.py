"""TileLang's `Fragment` and `Layout`: as printed, as source, and as live objects."""

SOURCE_SIGNS = (
    r"\.(?:(?<=\bT\.)|(?<=\blayout\.)|(?<=\blanguage\.)|(?<=\btilelang\.))"
    r"(?:(?:Partial)?Fragment|Layout)\(|forward_(?:thread_|index_)?fn ?="
    r"|make_(?:(?:\w{1,20}_)?swizzled_layout|mma_swizzle_layout|linear_layout"
    r"|gemm_fragment_8x8\w{0,11}|fully_replicated_layout_fragment)\("
)
PRINTED_SIGNS = (
    r"Fragment(?:[(<][(\[][^\n>]{0,200}?[)\]] ?->|<thread=| Shape: \[)"
    r"|Layout(?:[(<][(\[][^\n>]{0,200}?[)\]] ?->| Shape: \[)|infer(?:r|enc)ed layout:"
)
SIGNS = f"{PRINTED_SIGNS}|{SOURCE_SIGNS}"
