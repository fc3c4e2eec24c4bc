"""Index expressions and functions in Python or C. Detection tries this dialect last."""

SIGNS = (
    r"\bdef \w{1,99}\(|\breturn\b[^\n;]{0,999};|\b(?:(?:thread|block)Idx|__shared__)\b"
    r"|[\w)\]](?: {0,9}(?:[+*%^&|]|//|<<|>>) {0,9}| [-/] |/(?=\d))[\w(~-]"
)
