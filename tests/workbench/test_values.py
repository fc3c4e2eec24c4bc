"""Many fields are filled at once: with likely values, or from a file."""

from support.browser import example

POLICY = example("ck_policy.hpp")


def test_likely_values_are_used_only_when_asked_for(home):
    home.fill("Layout text", POLICY)
    field = home.page.get_by_label("Problem::kM", exact=True)
    assert (field.input_value(), field.get_attribute("placeholder")) == ("", "128?")
    home.page.get_by_text("Use likely values").click()
    home.page.locator(".problem").wait_for(state="detached")
    assert (field.input_value(), field.get_attribute("placeholder")) == ("", "128?")
    assert home.geometry("tensor")["shape"] == [128, 32]
    home.page.get_by_text("which were not given: -D Problem::kM=128 -D").wait_for()
    field.fill("64")
    home.page.get_by_text("which were not given: -D Problem::kK=32 -D").wait_for()
    assert home.geometry("tensor")["shape"] == [64, 32]
    home.page.get_by_role("button", name="Stop").click()
    home.page.get_by_text("Use likely values").wait_for()


def test_values_come_from_a_file_that_the_browser_reads(home, tmp_path):
    home.fill("Layout text", POLICY)
    (path := tmp_path / "values.txt").write_text("Problem::kM = 16\nProblem::kK")
    home.page.set_input_files(".offers input", path)
    home.page.get_by_text("values.txt, line 2").wait_for()
    path.write_text("Problem::kM = 16\nProblem::kK = 64\n-D 'sizeof(Problem::ADataType)=2'")
    home.page.set_input_files(".offers input", path)
    home.page.locator(".problem").wait_for(state="detached")
    assert home.geometry("tensor")["shape"] == [16, 64]
