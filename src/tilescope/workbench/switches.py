"""The names that a text's `#if` lines test and leave open. Each gets a field in the editor."""

import re

_MOST = 16
_DIRECTIVE = re.compile(r"(?m)^[ \t]*#[ \t]*(if|ifdef|ifndef|elif|define|endif)\b((?:\\\r?\n|.)*)")
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)(?:\*/|\Z)")
_NO_NAME = re.compile(r"\b(?:defined|true|false|and|or|not|__gfx\w*|__has_\w+\s*\([^()]*\))(?!\w)")
"""The target sets `__gfx942__`, and has a field of its own."""
_NAME = re.compile(r"\b[A-Za-z_]\w*\b(?!\s*\()")


def open_switches(text: str) -> list[str]:
    """Dead branches count too, so that the fields stay in place while they are filled in.

    It works on a text that gives no layout, since an `#if` may be what hides it.
    """
    lines = [(word, rest.strip()) for word, rest in _DIRECTIVE.findall(_COMMENT.sub(" ", text))]
    if all(word != "endif" for word, _ in lines):
        return []  # "# if" starts a comment in Python.
    tested: dict[str, None] = {}
    settled: set[str] = set()
    for (word, rest), following in zip(lines, [*lines[1:], None], strict=True):
        is_include_guard = word == "ifndef" and following == ("define", rest)
        if word == "define":
            settled.update(re.findall(r"^\w+", rest))
        elif word != "endif" and not is_include_guard:
            names = _NAME.findall(_NO_NAME.sub(" ", rest))
            tested |= dict.fromkeys(name for name in names if name not in settled)
    return list(tested)[:_MOST]
