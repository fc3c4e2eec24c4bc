"""CuTe: what `cute::print` and the Python DSL show, and the C++ or Python that builds it."""

# Each alternative starts with a literal after one shared `\b`, which makes a search 5x as fast.
ATOM_SIGNS = (
    r"\b(?:SM(?:50|61|7[05]|8[09]|90|1[02]\d)_\w|MMA(?:_Atom\b|_Traits\b| Atom\b|_\d{1,2}x\d)"
    r"|GMMA_\d{1,2}x\d|Copy(?:_Atom|_Traits| Atom)\b|Tiled ?(?:MMA|Copy)\b|ThrID:"
    r"|make_(?:tiled_(?:mma|copy)|tma_(?:copy|atom)|(?:copy|mma)_atom\b)|Universal(?:Copy|FMA)\b"
    r"|AutoVectorizingCopy|DefaultCopy\b|Mma(?:F16BF16|Universal)Op\b"
    r"|mma\.(?:(?:sp\S{0,20}\.)?(?:sync|m\d)|[mk]\w{0,9}\b(?=\.|::))|wgmma\.m|tcgen05\.mma"
    r"|ldmatrix\.|stmatrix\.|movmatrix\.|cp\.async\.c)|_op_selector ?<"
    r"|tma_partition ?\("
)
CODE_SIGNS = (
    r"\b(?:Layout(?: ?[<({]|_\w{1,20}_Atom)|ComposedLayout ?[<({]|Swizzle ?[<(]"
    r"|make_(?:(?:\w{1,20}_)?layout\b|(?:identity_tensor|tensor|shape) ?[(<])"
    r"|cute(?:::|\.(?!hpp))\w|tile_to_(?:mma_)?shape ?\(|ss_smem_selector ?<"
    r"|CollectiveBuilder ?<|local_(?:tile|partition) ?\("
    r"|cutlass\.(?:cute|utils)\b|make_trivial_tiled_mma\(|make_smem_layout\w{0,5}\()"
)
MLIR_SIGNS = r"!cute(?:\.(?:(?:composed_)?layout|memref|coord_tensor|tiled_\w{3,4})<|_nvgpu\.)"
PRINTED_SIGNS = (
    # Tuples of numbers on both sides of a colon, unlike C's `c ? (x + 1) : (x - 1)`.
    r"\)(?<=[\d?})]\)):\({1,50}(?:_-?\d|\?|-?\d{1,40}[,)@])"
    r"|, ?[-\w?]{1,40} ?\){1,50} ?: ?\({1,50} ?[-\w?@]{1,40} ?[,)]"
    r"|:(?<=\d:)_-?\d|_(?<!\w_)\d{1,40}:[-\d]|S(?<!\wS)(?:w?<\d{1,2}, ?\d|W_\d)"
)
# `8:1` is also a slice, a time or a line number, so it counts only where none of those can be.
_BARE_SIGNS = (
    r"(?m:^[ \t]{0,80}(?:\w{1,40} ?[:=] {1,40})?[\d?]{1,40} ?: ?-?[\d?@]{1,40}[ \t]{0,80}$)"
    r"|coalesce\(\d{1,40}:|filter\(\d{1,40}:|comp(?:os\w{1,5}|lement)\(\s{0,80}[\d?]{1,40} ?:"
    r"|_(?:inverse|divide|product)\(\s{0,80}[\d?]{1,40} ?:|cast<\d{1,9}>\(\d{1,40}:"
)
SIGNS = "|".join([ATOM_SIGNS, CODE_SIGNS, MLIR_SIGNS, PRINTED_SIGNS, _BARE_SIGNS])
