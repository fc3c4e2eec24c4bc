"""The Layouts tool lists the same other names as `list` does."""

TEXT = "using A = Layout<_4>;\nusing B = Layout<_8>;\nauto odd = mystery(A{});\n"


def test_the_names_that_may_hold_a_layout_are_those_of_the_text_on_show(view):
    bench = view(TEXT)
    for name in ("odd", "even"):
        bench.fill("Layout text", TEXT.replace("odd", name))
        bench.tool("Layouts")
        bench.click("Other names that may hold a layout")
        said = bench.text(".possible").splitlines()
        assert said == [name, "not read: 'mystery' is not a known function"]
