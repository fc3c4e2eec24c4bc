"""Read pictures back as a person would, by where things stand."""

import re
from itertools import product
from xml.etree import ElementTree

SVG = "{http://www.w3.org/2000/svg}"


def plain(text):
    return re.sub("\x1b[^m]*m", "", text)


def terminal_cells(text):
    """{(row, column): label} of every numbered grid in an uncoloured picture."""
    cells, columns = {}, None
    for line in text.splitlines():
        words = line.split()
        if words and all(word.isdigit() for word in words) and line.startswith("   "):
            columns = [int(word) for word in words]
        elif columns and len(words) == len(columns) + 1 and words[0].isdigit():
            cells |= {(int(words[0]), c): word for c, word in zip(columns, words[1:], strict=True)}
    return cells


def svg_cells(svg):
    """{(row, column): (fill, label lines, ink)} of the first grid."""
    groups = ElementTree.fromstring(svg).iter(f"{SVG}g")
    grid = next(g for g in groups if len(g) and g[0].get("transform", "").startswith("scale"))
    width, height = map(int, re.findall(r"\d+", grid[0].get("transform")))
    cells = {}
    for path in grid[0]:
        for x, y, length in re.findall(r"M(\d+) (\d+)h(\d+)", path.get("d")):
            for column in range(int(x), int(x) + int(length)):
                cells[int(y), column] = [path.get("fill"), [], None]
    lines = grid[1] if len(grid) > 1 else []
    for y, line in sorted(
        ((float(g.get("transform").split()[1][:-1]), g) for g in lines), key=lambda pair: pair[0]
    ):
        for text in line:
            cell = cells[int(y // height), int(float(text.get("x")) // width)]
            cell[1].append(text.text)
            cell[2] = line.get("fill", "#000")
    return cells


def svg_words(svg):
    return [text.text for text in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def numbers(text):
    """The members of `0-3|8`."""
    spans = (part.split("-") for part in re.split(r"\||, ", text))
    return [n for span in spans for n in range(int(span[0]), int(span[-1]) + 1)]


def owners_named(label, notes=""):
    """The (block, thread, register) triples that a label and the note on replicas stand for."""
    if ";" in label:
        return set().union(*(owners_named(part, notes) for part in label.split(";")))
    rules = {
        name: numbers(steps) for steps, name in re.findall(r"any of ([\d, -]+) to the (\w+)", notes)
    }
    parts = {"B": [0], "T": [0], "R": [0]}
    for part in label.split(":"):
        parts[part[0] if part[0] in parts else "R"] = numbers(part.lstrip("BTR"))
    return set(
        product(
            *(
                [value + step for value in values for step in rules.get(name, [0])]
                for name, values in zip(
                    ("block", "thread", "register"), parts.values(), strict=True
                )
            )
        )
    )
