"""`#include`: what is read, from where, and by whom."""

import shutil
from unittest.mock import Mock

import pytest

import tilescope as ts
from tilescope import limits
from tilescope.cli.main import main
from tilescope.dialects.document import FileText, Options
from tilescope.dialects.includes import KeptText, borrow_for, headers_of
from tilescope.errors import Error, Missing, TooLarge
from tilescope.workbench.sources import Reader, source_from

TILE = "using Tile = Layout<Shape<Int<kRows>, _8>>;\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text, **headers):
        for name, content in {"k.cu": text, **headers}.items():
            path = tmp_path / (name.replace("__", "/") + ".h" * (name != "k.cu"))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return (tmp_path / "k.cu").relative_to(tmp_path)

    return write


def rows(source, **options):
    return ts.parse(source, **options).in_sizes[0]


def test_quotes_look_beside_the_includer_first_and_angles_only_under_the_folders(project):
    headers = {"a": "const int kRows = 4;", "inc__a": "const int kRows = 16;"}
    assert rows(project('#include "a.h"\n' + TILE, **headers), include=["inc"]) == 4
    assert rows(project("#include <a.h>\n" + TILE), include=["inc"]) == 16
    assert rows(project('#include "inc/b.h"\n' + TILE, inc__b='#include "a.h"')) == 16
    with pytest.raises(Missing):
        rows(project("#include <a.h>\n" + TILE))


def test_pasted_text_reads_no_header_without_a_folder_and_the_server_never(project):
    text = project('#include "a.h"\n' + TILE, a="#define kRows 4").read_text()
    assert rows(text, include=".") == 4
    with pytest.raises(Missing):
        rows(text)
    with pytest.raises(Missing):
        Reader({}).subject(source_from({"text": text, "options": {"include": "."}}))


def test_every_command_follows_headers(project, capsys):
    project("#include <a.h>\n" + TILE, inc__a="enum { kRows = 4 };")
    for words in ("show", "explain", "tree", "convert --to python", "equal (4,8):(1,4)"):
        command, *rest = words.split()
        assert main([command, "k.cu", *rest, "-I", "inc"]) == 0, capsys.readouterr()
    assert main(["check", "k.cu", "-Iinc", "--dtype", "f32", "--load", "tid % 4, tid // 4"]) == 0


def test_an_error_names_the_header_and_its_line(project):
    path = project('#include "sub/a.h"\n' + TILE, sub__a="\n\nconstexpr int kRows = 4 / 0;")
    with pytest.raises(Error, match=r"zero \(sub/a.h, line 3\)\n +constexpr int kRows"):
        rows(path)


def test_a_missing_value_tells_of_the_header_that_was_not_found(project):
    with pytest.raises(Missing, match=r"not read: 'gone\.h'; -I DIR"):
        rows(project('#include "gone.h"\n#include <vector>\n' + TILE))


@pytest.mark.parametrize("guard", ["#pragma once\n{}", "#ifndef A\n#define A\n{}\n#endif"])
def test_guards_end_a_cycle(project, guard):
    a = guard.format('#include "b.h"\nconstexpr int f() { return kHalf * 2; }')
    b = '#include "a.h"\nconstexpr int kHalf = 3;'
    text = '#include "a.h"\n#include "./a.h"\nconstexpr int kRows = f();\n' + TILE
    layout = ts.parse(project(text, a=a, b=b))
    assert layout.in_sizes == (6, 8)
    assert not layout.notes


def test_a_cycle_without_guards_is_refused(project):
    path = project('#include "a.h"\n' + TILE, a='#include "a.h"\n#include "a.h"\nint kRows = 1;')
    with pytest.raises(TooLarge, match=r"each other too often \(a.h, line 1\)"):
        rows(path)


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ('template <int> struct T { static const int n = 2; };\n#include "a.h"\n'
         "const int kRows = T<1>::n;", "template <> struct T<1> { static const int n = 4; };"),
        ('template <int> constexpr int n = 2;\n#include "a.h"\nconst int kRows = n<1>;',
         "template <> constexpr int n<1> = 4;"),
        ('template <int> constexpr int n = 2;\n#define SET(i) template <> constexpr int n<i> = 4;\n'
         '#include "a.h"\nconst int kRows = n<1>;', "SET(1)"),
        ('constexpr int f() { int n = 2;\n#include "a.h"\nreturn n; }\nconst int kRows = f();',
         "n *= 2;"),
        ('#define N 2\n#include "a.h"\n#ifdef N\n#define kRows 2\n#else\n#define kRows 4\n#endif',
         "#undef N"),
        ('#define FILE "a.h"\n#include FILE', "const int kRows = 4;"),
        ('#if __has_include("a.h")\n#define kRows 4\n#endif', ""),
        ('#include "a.h"\nint kRows = n::m::k;', "namespace n::m { const int j = 1, k = 4; }"),
        ('#include "a.h"', "// \u00e9\r\n#define kRows \\\r\n 4\r\n".encode("utf-16")),
        ('#include "a.h"', "const int\u00a0kRows = \x1b[35m4\x1b[0m;".encode("utf-8-sig")),
    ],
)  # fmt: skip
def test_whatever_can_change_a_value_is_read(project, text, header):
    assert rows(project(f"{text}\n{TILE}", a=header)) == 4


def test_a_header_in_a_dead_branch_is_not_followed(project):
    text = '#if WIDE\n#include "a.h"\n#else\n#include "b.h"\n#endif\n' + TILE
    path = project(text, a="#define kRows 4", b="#define kRows 2")
    assert [rows(path, defines={"WIDE": wide}) for wide in (0, 1)] == [2, 4]


def test_only_the_files_own_layouts_are_listed_unless_it_just_includes(project):
    header = "template <int kRows> struct Traits {" + TILE + "};\nusing Other = Layout<_4>;"
    path = project('#include "a.h"\nusing Mine = Traits<4>::Tile;', a=header)
    assert list(ts.read(path).layouts) == ["Mine"]
    assert rows(path) == 4
    assert list(ts.read(project('#include "a.h"')).layouts) == ["Tile", "Other"]


def test_a_vendors_headers_do_not_shadow_the_vocabulary(project):
    broken = "template <class> struct Layout {};"
    path = project("#include <cute/a.h>\n#define kRows 4\n" + TILE, inc__cute__a=broken)
    assert rows(path, include=["inc"]) == 4
    header = "namespace ck_tile { const int kRows = 4; auto make_tuple(int, int) { return 0; } }"
    text = """#include "ck_tile/ops/a.h"
        namespace ck_tile { auto d = make_naive_tensor_descriptor_packed(make_tuple(kRows, 8)); }"""
    assert rows(project(text, inc__ck_tile__ops__a=header), include=["inc"]) == 4


def test_a_header_past_the_limit_is_named_and_not_read(project):
    path = project('#include "a.h"\n#define kRows 4\n' + TILE, a=" " * (limits.CODE_CHARACTERS + 1))
    assert "a.h was not read" in ts.parse(path).notes[0]


def test_headers_past_the_count_are_named_and_not_read(project, monkeypatch):
    monkeypatch.setattr(limits, "HEADERS", 1)
    path = project('#include "a.h"\n' + TILE, a='#include "b.h"\nint kRows = n;', b="int n = 4;")
    with pytest.raises(Missing, match=r"not read: 'b\.h'"):
        rows(path)


def test_a_syntax_error_in_a_header_names_it(project):
    with pytest.raises(Error, match=r"a\.h, line 2"):
        rows(project('#include "a.h"\n' + TILE, a="\nconstexpr int kRows = 4 +* /;"))


def test_the_server_keeps_the_headers_of_its_command_line_and_opens_no_other(project, monkeypatch):
    text = '#include "a.h"\n#ifdef MORE\n#include MORE\n#endif\n' + TILE
    path = project(text, a="#define kRows (2 * n)", b="#define n 3")
    served = []
    monkeypatch.setattr("tilescope.api.viewer.launch", lambda *a, **_: served.extend(a) or Mock())
    assert main(["view", str(path)]) == 0
    (tab,), given, _ = served
    path.with_name("a.h").write_text("#define kRows 1")

    def edited(text, **defines):
        source = {**tab["source"], "given": None, "text": text, "options": {"defines": defines}}
        return Reader(given).subject(source_from(source)).layout.in_sizes

    assert edited(text, n=4) == (8, 8)
    assert edited(text.replace("_8", "_2"), n=3) == (6, 2)
    for other in ("b.h", path.with_name("b.h").absolute()):
        with pytest.raises(Missing):
            edited(text, MORE=f'"{other}"')
        with pytest.raises(Missing):
            edited(f'#include "{other}"\n{text}')


def test_a_header_under_cks_umbrella_sees_the_types_of_its_siblings(project):
    policy = """#pragma once
        namespace ck_tile { struct OwnPolicy { static constexpr int k = 2;
        static constexpr auto MakeDescriptor() {
            return make_naive_tensor_descriptor_packed(make_tuple(MXShape::kM * OwnPolicy::k));
        } }; }
        #include "ck_tile/core.hpp"
    """
    files = {
        "demo/policy": policy,
        "demo/edited": policy.replace("k = 2", "k = 3"),
        "demo/shape": "namespace ck_tile { struct MXShape { static constexpr int kM = 4; }; }",
        "demo/other": "namespace ck_tile { struct OtherShape {}; }\n#error not to be read",
        "demo": "".join(f'#include "demo/{name}.hpp"\n' for name in ("other", "policy", "shape")),
    }
    folder = project("").parent / "inc/ck_tile/ops"
    (folder / "demo").mkdir(parents=True)
    for name, text in files.items():
        (folder / f"{name}.hpp").write_text(text)
    assert rows(folder / "demo/policy.hpp", include=["inc"]) == 8
    assert rows(folder / "demo/edited.hpp", include=["inc"]) == 12
    assert rows(folder / "demo/policy.hpp") == 8


def test_a_file_finds_its_own_include_tree_and_says_so(project, tmp_path):
    text = '#include "lib/sizes.h"\n#include "other/b.h"\n' + TILE
    sizes = {"inc__lib__sizes": "#define kRows 4", "given__lib__sizes": "#define kRows 2"}
    project("", inc__lib__ops__tile=text, inc__other__b="#error not of this tree", **sizes)
    path = tmp_path / "inc/lib/ops/tile.h"
    assert (tile := ts.parse(path)).in_sizes[0] == 4
    assert tile.warnings == (f"Headers are taken from the file's own tree: -I {tmp_path / 'inc'}",)
    assert (tile := ts.parse(path, include="given")).in_sizes[0] == 2
    assert not tile.warnings


@pytest.fixture
def checkout(project, tmp_path):
    """Gives the file `src/ops/k.h` of a repository."""
    (tmp_path / "repo/.git").mkdir(parents=True)

    def write(text, **files):
        project("", **{f"repo__{name}": x for name, x in {"src__ops__k": text, **files}.items()})
        return tmp_path / "repo/src/ops/k.h"

    return write


@pytest.mark.parametrize("folder", ["", "src", "include", "src/include", "parts/util/api"])
def test_a_header_is_found_elsewhere_in_the_checkout(checkout, folder, tmp_path):
    name = "__".join(filter(None, [*folder.split("/"), "common", "sizes"]))
    tile = ts.parse(checkout('#include "common/sizes.h"\n' + TILE, **{name: "#define kRows 4"}))
    assert tile.in_sizes[0] == 4
    assert tile.warnings[0].endswith(f"own tree: -I {tmp_path / 'repo' / folder}")


@pytest.mark.parametrize(("one", "other"), [("src", "include"), ("a__b", "c")])
def test_a_header_that_the_checkout_has_twice_is_not_chosen(checkout, one, other, tmp_path):
    files = {f"{one}__sizes": "#define kRows 4", f"{other}__sizes": "#define kRows 2"}
    path = checkout('#include "sizes.h"\n' + TILE, **files)
    with pytest.raises(Missing, match=r"it is in \S+ and in \S+; -I says which"):
        rows(path)
    assert rows(path, include=[tmp_path / "repo" / other]) == 2


def test_the_search_stays_in_the_checkout_and_leaves_the_systems_headers(checkout, project):
    project("", sizes="#define kRows 4")
    for line in ('#include "sizes.h"\n', "#include <math.h>\n"):
        with pytest.raises(Missing):
            rows(checkout(line + TILE, include__math="#define kRows 4"))


def test_a_checkout_past_the_limit_is_searched_only_in_the_usual_folders(checkout, monkeypatch):
    monkeypatch.setattr(limits, "CHECKOUT_FILES", 3)
    with pytest.raises(Missing):
        rows(checkout('#include "a.h"\n' + TILE, far__off__a="#define kRows 4"))
    assert rows(checkout('#include "b.h"\n' + TILE, include__b="#define kRows 4")) == 4


KERNEL = """#include <cute/tensor.hpp>
template <class Config> void kernel() { auto tile = make_layout(Int<Config::kRows>{}); }"""
TRAITS = "namespace ns { template <int n> struct Traits { static const int kRows = %d * n; }; }"


def test_a_type_that_a_define_names_is_taken_from_the_nearest_file_that_has_it(checkout):
    path = checkout(KERNEL, far__traits=TRAITS % 1, src__traits=TRAITS % 2)
    tile = ts.parse(path, defines={"Config": "ns::Traits<4>"})
    assert tile.in_sizes[0] == 8
    assert tile.warnings == (f"Traits is taken from {path.parents[1] / 'traits.h'}.",)
    assert rows(path, defines={"Config": "Traits", "n": 3}) == 6
    checkout(KERNEL, src__copy=TRAITS % 3)
    with pytest.raises(Error, match=r"it is in \S+copy.h and in \S+traits.h"):
        rows(path, defines={"Config": "Traits<4>"})


def test_a_type_is_not_taken_from_a_file_that_would_replace_a_struct_of_the_text(checkout):
    own = "struct Sizes { static const int n = %d; };"
    path = checkout(KERNEL + own % 2, src__ops__variant=own % 4 + TRAITS % 1)
    with pytest.raises(Error, match=r"variant\.h has it, but also another Sizes"):
        rows(path, defines={"Config": "Traits<Sizes::n>"})


LAUNCHED = """#include <cute/tensor.hpp>
template <class L> __global__ void __launch_bounds__(size(L{})) kernel(L) {
    auto tile = cute::coalesce(L{});
}"""
LAUNCH = '#include "ops/k.h"\nvoid run() { auto own = Layout<_%d>{}; kernel<<<1, 32>>>(own); }'


@pytest.mark.parametrize("in_struct", [False, True])
def test_a_header_takes_its_kernels_parameters_from_the_file_that_launches_them(
    checkout, in_struct
):
    text = LAUNCH % 8
    text = text.replace("void", "struct Host { static void") + "};" if in_struct else text
    path = checkout(LAUNCHED, src__main=text, src__unrelated='#include "ops/k.h"')
    document = ts.read(path)
    assert list(document.layouts) == ["tile"]
    assert (tile := document.layouts["tile"]).in_sizes == (8,)
    assert f"kernel as launched on line 2 of {path.parents[1] / 'main.h'}" in tile.warnings[0]
    assert rows(path, defines={"L": "Layout<_2>"}) == 2


def test_a_launch_is_found_through_the_one_header_that_includes_the_file(checkout):
    launch = (LAUNCH % 8).replace("ops/k.h", "all.h")
    path = checkout(LAUNCHED, src__all='#include "ops/k.h"', src__main=launch)
    assert rows(path) == 8


def test_of_two_files_that_launch_none_is_chosen(checkout):
    path = checkout(LAUNCHED, src__main=LAUNCH % 8, src__test=LAUNCH % 4)
    with pytest.raises(Missing, match=r"-D launch\.file=main\.h picks one"):
        rows(path)
    assert rows(path, defines={"launch.file": "test.h"}) == 4
    with pytest.raises(Missing, match="not among the nearest files"):
        rows(path, defines={"launch.file": "none.cu"})


def test_a_type_of_cutes_is_not_looked_for(checkout):
    text = "#include <cute/tensor.hpp>\nauto tile = make_layout(Sizes{});"
    path = checkout(text, src__ops__other="template <class T> struct Shape {};")
    assert rows(path, defines={"Sizes": "Shape<_4>"}) == 4


def test_kept_headers_give_the_same_answer_with_no_look_at_the_checkout(checkout):
    text = '#include "two.h"\n' + KERNEL
    path = checkout(text, far__two="#define TWO 2", src__traits=TRAITS.replace("%d", "TWO"))
    given = {"Config": "Traits<4>"}
    headers = headers_of(FileText(text, path), text, Options(defines=given))
    borrow_for(headers, Options(defines=given))
    shutil.rmtree(path.parents[2])
    assert rows(KeptText(text, headers.kept), defines=given) == 8


CONFIG = """#pragma once
#define CK_TILE_WIDE 2
#ifndef CK_TILE_MODE_DEFAULT // A remark.
#define CK_TILE_MODE_DEFAULT CK_TILE_WIDE
#endif
#if defined(__gfx950__) || \\
    defined(__gfx12__)
#define CK_TILE_NEW 1
#else
#define CK_TILE_NEW 0
#endif
#if HIP_VERSION_MAJOR >= 7
#define CK_TILE_LATE 1
#else
#define CK_TILE_LATE 0
#endif
"""


def conditional(condition):
    return f"""#include "ck_tile/core.hpp"
        #if {condition}
        auto tile = make_naive_tensor_descriptor_packed(make_tuple(number<16>{{}}));
        #else
        auto tile = make_naive_tensor_descriptor_packed(make_tuple(number<4>{{}}));
        #endif"""


def test_cks_config_is_read_and_what_it_leaves_open_is_asked_for(tmp_path):
    (folder := tmp_path / "ck_tile/core").mkdir(parents=True)
    (folder / "config.hpp").write_text(CONFIG)

    def read(condition, **options):
        return ts.parse(conditional(condition), include=tmp_path, **options)

    assert (tile := read("CK_TILE_MODE_DEFAULT == 2")).in_sizes == (16,)
    assert not tile.warnings
    assert read("CK_TILE_MODE_DEFAULT", defines={"CK_TILE_MODE_DEFAULT": 0}).in_sizes == (4,)
    assert [read("CK_TILE_NEW", target=t).in_sizes for t in ("gfx942", "gfx950")] == [(4,), (16,)]
    assert read("CK_TILE_LATE", defines={"CK_TILE_LATE": 1}).in_sizes == (16,)
    assert read("CK_TILE_LATE", defines={"HIP_VERSION_MAJOR": 7}).in_sizes == (16,)
    with pytest.raises(Missing, match="CK_TILE_LATE has no value"):
        read("CK_TILE_LATE")


def test_without_cks_config_a_macro_that_it_turns_on_is_asked_for():
    with pytest.raises(Missing, match="CK_TILE_USE_AMD_BUFFER_LOAD has no value"):
        ts.parse(conditional("CK_TILE_USE_AMD_BUFFER_LOAD"))


def test_the_workbench_keeps_the_tree_and_the_config_and_opens_no_more(tmp_path):
    (folder := tmp_path / "ck_tile/core").mkdir(parents=True)
    (config := folder / "config.hpp").write_text(CONFIG)
    text = FileText(conditional("CK_TILE_WIDE"), tmp_path / "ck_tile/mine.hpp")
    reader = Reader({"key": headers_of(text, text, Options()).kept})
    config.unlink()
    (tmp_path / "ck_tile/late.hpp").write_text("#undef CK_TILE_WIDE")
    source = source_from({"text": f'#include "ck_tile/late.hpp"\n{text}', "headers": "key"})
    assert reader.subject(source).layout.in_sizes == (16,)


def test_a_namespace_or_a_template_argument_is_no_reason_to_parse_a_header(project):
    idle = "namespace lib { struct Other : Base<kRows, int> {}; }\n#error not to be read"
    text = '#include "a.h"\nnamespace lib { const int kRows = 4;\n' + TILE + "}"
    assert not ts.parse(project(text, a=idle)).notes


@pytest.mark.parametrize("name", ["cutlass/sizes.cuh", "cute/sizes.cuh", "cuda/sizes.h"])
def test_a_projects_own_header_is_read_in_a_folder_that_is_named_like_a_vendors(tmp_path, name):
    (header := tmp_path / name).parent.mkdir()
    header.write_text("constexpr int kRows = 24;")
    (path := tmp_path / "kernel.cu").write_text(f'#include "{name}"\nusing T = Layout<Int<kRows>>;')
    assert ts.parse(path).in_sizes == (24,)
