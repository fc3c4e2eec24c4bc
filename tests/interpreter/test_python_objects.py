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


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("class A: pass\na = A()\nfor k in 'x', 'y':\n  setattr(a, f'n_{k}', 5)\nn = a.n_y", 5),
        ("class A:\n  rows = 6\nn = getattr(A(), 'ro' + 'ws')", 6),
        ("p = SimpleNamespace(a=3, b=unknown())\np.a += 4\nn = p.a", 7),
        ("n = 2 if isinstance(cute.size((4, 2)), int) else 3", 2),
        ("n = 2 if isinstance(cute.make_layout(4), (int, tuple)) else 3", 3),
    ],
)
def test_attributes_and_types_are_pythons(code, expected):
    assert rows(code) == expected


HANDED = """
class Tile:
    def __init__(self):
        self.rows = 8
def pass_on(a, b):
    unknown(a, b.rows)
def use(tile, k):
    BODY
t = Tile()
for k in range(unknown()):
    use(t, k)
n = t.rows
"""


@pytest.mark.parametrize("body", ["unknown(tile.rows)", "pass_on(0, tile)", "pass_on(0, b=tile)"])
def test_a_function_that_only_reads_an_object_loses_nothing(body):
    assert rows(HANDED.replace("BODY", body)) == 8


@pytest.mark.parametrize(
    "body",
    ["tile.rows = k", "unknown(tile)", "t.rows = k", "pass_on(tile, 0)", "pass_on(*k, tile)"],
)
def test_a_function_that_may_write_an_object_loses_it(body):
    with pytest.raises(ts.Error):
        rows(HANDED.replace("BODY", body))


BRANCHES = """import cutlass.cute as cute
def kernel(warp):
    if warp == 0:
        tile = cute.make_layout(4)
    else:
        tile = cute.make_layout(SIZE)
"""


def test_branches_that_agree_need_no_condition():
    assert ts.parse(BRANCHES.replace("SIZE", "2 * 2")).in_sizes == (4,)


def test_branches_that_differ_are_listed_apart():
    document = ts.read(BRANCHES.replace("SIZE", "8"))
    assert [document.pick(name).in_sizes for name in ("tile@4", "tile@6")] == [(4,), (8,)]
    with pytest.raises(ts.Error, match="warp has no value"):
        document.pick("tile")


def test_a_variable_needs_its_functions_name_only_if_two_have_it():
    text = """import cutlass.cute as cute
def load():
    tile, rows = cute.make_layout(2), cute.make_layout(3)
def store():
    tile = cute.make_layout(4)
"""
    assert ts.read(text).pick("rows").in_sizes == (3,)
    with pytest.raises(ts.Error, match="load::tile or store::tile"):
        ts.read(text).pick("tile")


def test_a_layout_in_nested_run_time_loops_is_listed():
    text = """import cutlass.cute as cute
def kernel(warp, work):
    if warp == 0:
        while work.remains:
            for step in range(work.steps):
                tile = cute.make_layout(4)
            work = work.next()
"""
    assert ts.parse(text).in_sizes == (4,)
