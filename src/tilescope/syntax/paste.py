r"""Undo what chats, logs, diffs and terminals do to text. Every line keeps its number.

>>> cleaned("\ufeff```\r\n> [rank0]: (4,\u00a08):(1,4)\r\n```")
'\n(4, 8):(1,4)\n'
"""

import re

from tilescope import limits
from tilescope.errors import Error, Span, TooLarge

_ANSI = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|\][^\x07\x1b]{0,512}(?:\x07|\x1b\\)|\([AB0])")
_LOOK_ALIKES = {
    **dict.fromkeys([0xA0, 0x202F, 0x205F, 0x3000, 0x0B, 0x0C, *range(0x2000, 0x200B)], " "),
    **dict.fromkeys([0xFEFF, 0x2060, 0xAD, *range(0x200B, 0x2010)], ""),
    **dict.fromkeys([0x85, 0x2028, 0x2029], "\n"),
    **dict.fromkeys([0x2018, 0x2019], "'"),
    **dict.fromkeys([0x201C, 0x201D], '"'),
    0x2212: "-",
}
_FENCE = re.compile(r"[ \t>]*(```|~~~)[`~]*[\w+#. -]*")
_TIME = r"(?:\d{4}[-/])?(?:\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_LEVEL = r"(?:DEBUG|INFO|WARN(?:ING)?|ERROR|TRACE|CRITICAL)"
_LOG_PREFIX = re.compile(
    rf"""(?m)^(?:(?:
        \[(?:rank|default)\ ?\d+\]:? | \[\d+,\d+\]<std(?:out|err)>:
      | \([\w.]+(?:\ [\w.]+)?\ pid=\d+[^()\n]{{0,40}}\)
      | [IWEFV]\d{{4}}\ {_TIME}\ +\d+\ [\w./-]+:\d+\]
      | \[{_TIME}[^][\n]{{0,60}}\]:? | {_TIME}(?:\ [-|](?=\ ))?
      | \[{_LEVEL}\ *\]:? | {_LEVEL}(?::[\w.]+:|:|\ +[-|](?=\ )|(?=\ ))
      | \[[\w./-]+\.(?:py|cc|cpp|cu):\d+\]:?
    )\ ?)+""",
    re.VERBOSE,
)
_DIFF_HEADER = re.compile(r"diff --git |index [0-9a-f]+\.\.|--- \S|\+\+\+ \S|@@ [-+\d, ]+ @@")


def decoded(data: bytes) -> str:
    """The text of a file in UTF-8, in UTF-16 as PowerShell writes it, or in Windows-1252."""
    from json import detect_encoding

    from charset_normalizer import from_bytes

    # No sample is scored: layouts are mostly punctuation, which the scores take for noise.
    allowed = [detect_encoding(data).removesuffix("-sig"), "cp1252"]
    found = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=allowed, preemptive_behaviour=False
    )
    if (best := found.best()) is None:
        raise Error("this is not text in UTF-8, UTF-16 or Windows-1252, or it is damaged")
    return str(best)


def plain_characters(text: str) -> str:
    """Without what terminals and editors add: colours, look-alikes and other line ends."""
    text = _ANSI.sub("", text).replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if not text.isascii() or "\f" in text or "\v" in text:
        # str.translate would look up every character of a long text.
        pattern = f"[{''.join(map(chr, _LOOK_ALIKES))}]"
        text = re.sub(pattern, lambda found: _LOOK_ALIKES[ord(found[0])], text)
    return text.rstrip("\x1a")


def cleaned(text: str, *, signed_lines: bool = False) -> str:
    """`signed_lines` says that a line may start with + or -, and is then no line of a diff."""
    if len(text) > limits.TEXT_CHARACTERS:
        raise TooLarge(
            f"the text has {len(text):,} characters; the limit is {limits.TEXT_CHARACTERS:,}"
        )
    text = plain_characters(text)
    if (binary := text.find("\0")) >= 0:
        raise Error("this is binary data, not text", Span(text, binary, binary + 1))
    if _may_be_wrapped(text):
        text = "\n".join(_unquoted(_inside_fences(_unquoted(text.split("\n")))))
    if _may_be_wrapped(text := _LOG_PREFIX.sub("", text)):
        lines = _inside_fences(_unquoted(text.split("\n")))
        text = "\n".join(lines if signed_lines else _after_diff(lines))
    inline = re.fullmatch(r"(\s*)`+([^`]+)`+\s*", text) if "`" in text else None
    return inline[1] + inline[2] if inline else text


def _may_be_wrapped(text: str) -> bool:
    """A quick test, which spares most long texts a walk over their lines."""
    marks = ("```", "~~~", "\n+", "\n@@ ")
    return text.lstrip().startswith((">", "...", "+", "@@ ")) or any(m in text for m in marks)


def _inside_fences(lines: list[str]) -> list[str]:
    """Only the fenced lines, if there are any: the rest is prose."""
    fences = [i for i, line in enumerate(lines) if len(line) < 80 and _FENCE.fullmatch(line)]
    if not fences or _is_in_code("\n".join(lines[: fences[0]])):
        return lines
    kept = [""] * len(lines)
    for start, end in zip(fences[::2], [*fences[1::2], len(lines)], strict=False):
        kept[start + 1 : end] = lines[start + 1 : end]
    if len(fences) == 1 and not any(line.strip() for line in kept):
        kept[: fences[0]] = lines[: fences[0]]  # The paste began after the opening fence.
    return kept


def _is_in_code(before: str) -> bool:
    """Whether a fence that follows `before` is part of a docstring or of a comment."""
    in_comment = bool(re.search(r"(?<![\w*.])/\*", before.rpartition("*/")[2]))
    return in_comment or any(before.count(quote * 3) % 2 for quote in "\"'")


def _unquoted(lines: list[str]) -> list[str]:
    """Without mail quotes or Python prompts. A lone `>` can close a template, so all must agree."""
    for marks in ((">>> ", "... "), (">",)):
        for _ in range(8):
            quoted = (line.lstrip().startswith(marks) for line in lines if line.strip())
            if not next(quoted, False) or not all(quoted):
                break
            lines = [line.lstrip()[len(marks[-1].strip()) :].removeprefix(" ") for line in lines]
    return lines


def _after_diff(lines: list[str]) -> list[str]:
    """The new side of a diff."""
    has_header = any(line.startswith("@@ ") and _DIFF_HEADER.match(line) for line in lines)
    body = ["" if has_header and _DIFF_HEADER.match(line) else line for line in lines]
    marks = [line[0] for line in body if line.strip()]
    # A sum or a ruled grid may continue on lines that start with `+`, but never opens with one.
    opens_as_diff = has_header or (marks[:1] in (["+"], ["-"]) and "+" in marks)
    indented_context = len(marks) > 1 and marks[0] == " " and {"+", "-"} <= set(marks)
    if not (opens_as_diff or indented_context) or not set(marks) <= set("+- \\"):
        return lines
    return ["" if line.startswith(("-", "\\")) else line[1:] for line in body]
