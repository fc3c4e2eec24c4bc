import pytest

from tilescope.errors import Missing
from tilescope.interpreter.program import Vocabulary, run

WORDS = Vocabulary(calls=lambda call: [call])
HELPER = "def helper(n):\n    twice = 2 * n\n"
CONFIG = """
class Config:
    def __init__(self, rows, columns):
        self.rows = rows
        self.columns = columns
def helper(config):
    twice = 2 * config.rows
    other = config.columns
"""


def local(text, name="twice", **defines):
    return run(text, WORDS, "python", defines).locals("helper")[name].value()


@pytest.mark.parametrize(
    "calls",
    [
        "helper(3)",
        "def kernel():\n    helper(n=3)\n    helper(*[1 + 2])",
        "def inner(m):\n    helper(m - 1)\ndef outer():\n    inner(**{'m': 4})",
        "helper(3)\nif False:\n    helper(4)",
    ],
)
def test_a_parameter_is_what_every_call_gives(calls):
    assert local(HELPER + calls) == 6
    assert local(HELPER + calls, n=5) == 10


@pytest.mark.parametrize(
    "calls",
    [
        "helper(3)\nhelper(4)",
        "helper(3)\nhelper(unknown.size())",
        "helper(3)\nregister(helper)",
        "i = 3\nall = [helper(i) for i in (1, 2)]",
        "helper(3)\nlater = lambda: helper(4)",
        "for i in range(3):\n    helper(i)",
    ],
)
def test_a_parameter_is_asked_for_unless_all_calls_are_seen_and_agree(calls):
    with pytest.raises(Missing) as caught:
        local(HELPER + calls)
    assert caught.value.names == ("n",)


def test_objects_agree_field_by_field():
    text = CONFIG + "helper(Config(4, 8))\nhelper(Config(4, 16))"
    assert local(text) == 8
    with pytest.raises(Missing, match=r"config\.columns"):
        local(text, "other")


def test_an_object_is_taken_as_it_was_at_the_call():
    assert local(CONFIG + "c = Config(4, 8)\nhelper(c)\nc.rows = 100") == 8


def test_a_field_is_what_every_construction_gives():
    text = "@dataclass\nclass A:\n    n: int\n    def helper(self):\n        twice = 2 * self.n\n"
    assert local(text + "a = A(3)") == 6
    copying = "    def next(self):\n        return A({})\na = A(3)"
    assert local(text + copying.format("self.n")) == 6
    with pytest.raises(Missing):
        local(text + copying.format("self.n + 1"))


def test_a_define_may_be_a_string():
    assert local(HELPER.replace("2 * n", "n == 'TN'"), n="'TN'") is True


def test_a_module_is_itself_though_its_import_has_a_fallback():
    text = "try:\n    import math as m\nexcept ImportError:\n    m = None\n"
    assert local(text + HELPER.replace("2 * n", "m.gcd(4, 6)")) == 2


@pytest.mark.parametrize(
    "calls",
    [
        "later = lambda: helper(4)",
        "all = [helper(n=i) for i in (1, 2)]",
        "later = lambda: helper(**options)",
        "later = partial(helper, n=4)",
        "helper(unknown())",
    ],
)
def test_a_default_is_not_assumed_where_a_call_may_override_it(calls):
    text = HELPER.replace("(n)", "(n=3)")
    assert local(text + "later = lambda: helper()") == 6
    with pytest.raises(Missing):
        local(text + calls)


def test_a_default_is_not_assumed_where_an_autotuner_has_a_value():
    text = "@triton.autotune(table)\n" + HELPER.replace("(n)", "(n=3)")
    assert local(text) == 6
    with pytest.raises(Missing):
        local("table = [Config({'n': 4})]\n" + text)


def test_a_field_that_a_caller_cannot_tell_is_asked_for():
    with pytest.raises(Missing, match=r"config\.rows"):
        local(CONFIG + "helper(Config(unknown(), 8))")
