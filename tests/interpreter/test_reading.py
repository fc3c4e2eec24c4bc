"""What the interpreter guesses or finds false reaches every layout, in every dialect."""

import pytest

import tilescope as ts

BY_WIDTH = {
    "c": ("int f(int i) { return i % W; }", {"ranges": {"i": 64}}),
    "cute": ("using L = Layout<Shape<Int<W>>>;", {}),
    "ck": ("auto d = make_naive_tensor_descriptor_packed(make_tuple(W));", {}),
    "mma": ("auto m = make_tiled_mma(SM80_16x8x8_F16F16F16F16_TN{});", {"name": "C"}),
}


def layout(text, name=None, **options):
    return ts.read(text, **options).pick(name)


def choice(condition):
    return f"#if {condition}\n#define W 8\n#else\n#define W 4\n#endif\n"


@pytest.mark.parametrize("dialect", BY_WIDTH)
def test_a_guessed_condition_is_reported(dialect):
    code, options = BY_WIDTH[dialect]
    assert "WIDE" in " ".join(layout(choice("WIDE") + code, **options).warnings)
    assert not layout(choice("WIDE") + code, defines={"WIDE": 1}, **options).warnings


@pytest.mark.parametrize("dialect", ["c", "cute", "mma"])
def test_a_false_assertion_is_reported(dialect):
    code, options = BY_WIDTH[dialect]
    text = f'constexpr int W = 4; static_assert(W > 4, "too narrow");\n{code}'
    assert "too narrow" in " ".join(layout(text, **options).warnings)


@pytest.mark.parametrize(
    ("condition", "target", "width"),
    [
        ("__CUDA_ARCH__ >= 900", "h100", 8),
        ("__CUDA_ARCH__ >= 900", "sm_80", 4),
        ("defined(__CUDA_ARCH__)", "gfx942", 4),
        ("defined(__gfx942__) && __AMDGCN_WAVEFRONT_SIZE == 64", "mi300x", 8),
        ("defined(__gfx950__) || defined(__GFX11__)", "gfx942", 4),
    ],
)
def test_the_target_defines_its_compilers_macros(condition, target, width):
    found = ts.parse(choice(condition) + BY_WIDTH["cute"][0], target=target)
    assert (found.in_sizes, found.warnings) == ((width,), ())


@pytest.mark.parametrize(
    "aside",
    [
        '"""Once:\n```\nl = cute.make_layout((2, 2))\n```\n"""',
        '"""Like #ttg.blocked<{sizePerThread = [1], order = [0]}>."""',
        "n = 1  # was #ttg.blocked<{sizePerThread = [1], order = [0]}>",
    ],
)
def test_a_docstring_or_a_remark_does_not_beat_the_code(aside):
    assert ts.parse(f"{aside}\nl = cute.make_layout((4, 8))").in_sizes == (4, 8)
