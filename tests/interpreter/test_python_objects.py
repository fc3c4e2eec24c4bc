"""Python's objects give the value that Python would, or a refusal. Never a stale one."""

import pytest

import tilescope as ts

TILE = """
class Tile(Unseen):
    def __init__(self):
        self.rows, self.columns = 8, 4
    def widen(self):
        self.columns = unknown()
    def heighten(self):
        self.rows = unknown()
    def run(self):
        BODY
t = Tile()
CALL
n = t.rows
"""


CALLS = pytest.mark.parametrize("call", ["t.run()", "for _ in range(unknown()): t.run()"])


def rows(code, **defines):
    text = f"import cutlass.cute as cute\n{code}\nl = cute.make_layout((n, 4))"
    return ts.read(text, defines=defines).pick("l").in_sizes[0]


@pytest.mark.parametrize("body", ["self.columns = 2", "self.widen()", "unknown(self.rows)"])
@CALLS
def test_a_method_loses_only_what_it_could_assign(body, call):
    assert rows(TILE.replace("BODY", body).replace("CALL", call)) == 8


@pytest.mark.parametrize(
    "body",
    [
        "self.rows += unknown()",
        "self.heighten()",
        "later = self.heighten; later()",
        "unknown(self.heighten)",
        "unknown(self)",
        "me = self; unknown(me)",
        "setattr(self, unknown(), 2)",
        "self.__dict__[unknown()] = 2",
        "self.inherited()",
        "super().inherited()",
    ],
)
@CALLS
def test_what_it_could_assign_is_lost(body, call):
    with pytest.raises(ts.Error):
        rows(TILE.replace("BODY", body).replace("CALL", call))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("def f(a, b, c=1):\n  return a * b + c\nn = partial(f, 2, c=5)(3)", 11),
        ("def f(a, c=1):\n  return a + c\nn = functools.partial(f, c=5)(3, c=2)", 5),
        ("def f(a, b):\n  return a - b\nn = partial(partial(f, 9), 2)()", 7),
        ("k = 90\nn = {'sm_80': 1, 'sm_90': 2}[f'sm_{k}']", 2),
        (
            "@dataclass(frozen=True)\nclass P:\n  a: int\n  def __post_init__(self):\n"
            "    object.__setattr__(self, 'b', self.a * 2)\nn = P(3).b",
            6,
        ),
    ],
)
def test_values_are_pythons(code, expected):
    assert rows(code) == expected


def test_a_formatted_string_is_refused():
    with pytest.raises(ts.Error):
        rows("k = 9\nn = {'9': 1, '09': 2}[f'{k:02}']")


def test_defines_reach_a_base_through_keywords():
    text = """import cutlass.cute as cute
class Base:
    def __init__(self, rows, columns=4):
        self.shape = (rows, columns)
class Tile(Base):
    def __init__(self, *args, stages=2, **kwargs):
        super().__init__(*args, **kwargs)
        self.stages = stages
    def make(self):
        staged = cute.make_layout((*self.shape, self.stages))
"""
    assert ts.parse(text, defines={"rows": 8}).in_sizes == (8, 4, 2)
