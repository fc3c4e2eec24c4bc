"""A text that is read with many values is parsed again only if they could change it."""

from tilescope.syntax.cpp.parses import Parses
from tilescope.syntax.cpp.preprocess import Conditions

TEXT = "#if WIDE\nint wide = n;\n#elif OTHER\n#else\nint narrow = n;\n#endif"


def test_only_a_value_that_a_condition_reads_needs_another_parse():
    parses = Parses()

    def parsed(**defines):
        return parses.of(TEXT, defines, (), how := Conditions()), list(how.assumed)

    first, assumed = parsed(WIDE=0, n=1)
    assert (first[0].name, assumed) == ("narrow", ["OTHER"])
    again, assumed = parsed(WIDE=0, n=2, **{"Problem::kM": 4})
    assert again is first
    assert assumed == ["OTHER"]
    assert parsed(WIDE=1, n=2)[0][0].name == "wide"
    assert parsed(WIDE=0, OTHER=1, n=2)[0] == ()
