"""XLA's shapes, such as `bf16[8,256]{1,0:T(8,128)(2,1)}`: alone, in HLO or in a memory report."""

# It starts at the bracket and looks back for the type, so that a search skips most of a long text.
SIGNS = (
    r"\[(?:(?<=\b[fsuc]\d\d\[)|(?<=\b[su]\d\[)|(?<=\b(?:bf16|pred|c128)\[)|(?<=e\dm\d\[)"
    r"|(?<=\dfn\[)|(?<=fnu\[)|(?<=fnuz\[))[\d,<=? ]{0,400}+\]"
    r"(?:\{[\d, ]{0,200}+[:}]| [a-z-]{2,40}\()"
    r"|\A\s*+(?:Shape: *+)?(?:pred|bf16|[fsuc]\d\w{0,12})\[[\d,<=? ]*+\]\s*+\Z"
)
