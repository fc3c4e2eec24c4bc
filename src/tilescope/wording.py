"""Small pieces of English, and columns of them."""

from collections.abc import Container, Sequence


def plural(noun: str, count: int) -> str:
    return noun if count == 1 else noun + ("es" if noun.endswith(("s", "ch")) else "s")


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "lane"), counted(1024, "pass")
    ('1 lane', '1,024 passes')
    """
    return f"{count:,} {plural(noun, count)}"


def name_and_value(pair: str) -> tuple[str, str]:
    """Split at the last `=` outside parentheses. With none, the name is empty.

    >>> name_and_value("a=tensor(f16, 8, major=0)"), name_and_value("If<N==2>()=3")
    (('a', 'tensor(f16, 8, major=0)'), ('If<N==2>()', '3'))
    """
    depth, last = 0, -1
    for at, character in enumerate(pair):
        depth += (character == "(") - (character == ")")
        last = at if character == "=" and depth <= 0 else last
    return pair[: max(last, 0)], pair[last + 1 :]


def aligned(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> list[str]:
    """Columns two spaces apart. Those in `right` are numbers. A row of one cell is a heading.

    >>> aligned([["a long heading"], ["1", "one"], ["16", "sixteen"]], right=[0])
    ['a long heading', ' 1  one', '16  sixteen']
    """
    columns = zip(*(row for row in rows if len(row) > 1), strict=True)
    widths = [max(map(len, column)) for column in columns]
    specs = [f"{'>' if i in right else '<'}{width}" for i, width in enumerate(widths)]
    return ["  ".join(map(format, row, specs) if len(row) > 1 else row).rstrip() for row in rows]
