"""Seeded damage to text, and everything that a user might then do with what was read."""

import re
from contextlib import suppress

import tilescope as ts
from tilescope.dialects.table import WRITABLE
from tilescope.jobs.check.ttgir import lint
from tilescope.jobs.explain import explanation
from tilescope.jobs.where import answer

NUMBERS = ["0", "0", "1", "2", "3", "-1", "8", "48", "64", "512", "4096", "9" * 25]
PIECES = [
    *"<>[]{}(),.-+*/%=#:;?@_'\"x \n", "", "", "", "()", "[]", "(2,2)", "1@0", "1.5", "...", "true",
    "None", "Invalid", "UOp", "LOAD", "STACK", "INDEX", "RANGE", "return", "\x1b[2J", "é", "٣",
]  # fmt: skip
_DRAWN_POINTS = 1 << 12


def damaged(rng, text):
    words = re.findall(r"\d+|[A-Za-z_]+|\s+|.", text)
    for _ in range(rng.randint(1, 2) + min(len(text) // 2000, 6)):
        numbers = [at for at, word in enumerate(words) if word.isdigit()]
        if numbers and rng.random() < 0.5:
            words[rng.choice(numbers)] = rng.choice(NUMBERS)
        else:
            at = rng.randrange(len(words))
            words[at : at + rng.choice([0, 1, 1, 4])] = [rng.choice(rng.choice([words, PIECES]))]
    return "".join(words)


def use(rng, document):
    """Ask a document's layouts every kind of question. Returns how many layouts were read."""
    for transfer in document.transfers:
        with suppress(ts.Error):
            assert transfer.not_modelled or len(transfer.layouts()) == 2
    if document.transfers:
        with suppress(ts.Error):
            lint(document)
    if document.graph:
        assert ts.tree(document)
    read = 0
    for name in document.main_names[:3]:
        with suppress(ts.Error):
            layout = document.layouts[name]
            read += 1
            if layout.origin:
                assert layout.origin.story().sections
            rng.choice(_questions(rng) if layout.points <= _DRAWN_POINTS else _LIGHT)(layout)
    return read


_LIGHT = [lambda layout: layout(*[0] * len(layout.inputs)), lambda layout: layout.bases]


def _questions(rng):
    return [
        explanation,
        ts.inverse,
        lambda layout: ts.banks("tid, 0", layout, dtype="f16").reason,
        lambda layout: ts.fix([("load", layout)], dtype="f32"),
        lambda layout: answer(layout, ",".join("0" * len(layout.outputs))),
        lambda layout: ts.draw(layout).text(),
        lambda layout: ts.draw(layout).svg(),
        lambda layout: ts.draw(layout).html(),
        lambda layout: ts.convert(layout, rng.choice(WRITABLE)),
    ]
