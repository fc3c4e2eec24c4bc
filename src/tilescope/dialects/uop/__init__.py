"""UOp graphs: morok's trees, and tinygrad's repr, pyrender, render and print_uops text."""

# tinygrad's render is one line, in brackets, with spaces only after commas and around `if`.
_RENDER = (
    r"(?=[^\n]*?(?:\b(?:r\d[\d_m]{0,20}|[lg]idx\d|Invalid)\b|\bc(?:div|mod)\(|\(u?long\)\())"
    r"(?:\(|c(?:div|mod)\(|max\()(?:[\w()+*%^&|<>!=-]|//|, | if | else )*+(?<=\))\s*+\Z"
    r"|[bp]\d+\.(?:reshape|permute|expand|pad|shrink|flip)\("
)
TREE_ROOT = (
    r"\[\d{1,20}\] [A-Z]\w{0,40}(?:\([^\n]{0,999}?\))? : "
    r"(?:Scalar\(|Vector \{|Ptr \{|Image \{|dtypes\.|index)"
)
LISTED_OP = r"Ops\.(?<=\d Ops\.)[A-Z_\d]{2,30}+ {0,20}+: [\dm_, ]{0,200}+dtypes\."
SIGNS = (
    r"UOp(?:\(\s{0,99}U?Ops\.|\.(?:range|const|special|variable|new_buffer|sink)\()"
    rf"|{TREE_ROOT}|{LISTED_OP}"
    rf"|\A\s*+(?:{_RENDER})"
)
