"""The operands of CuTe's wgmma atoms, converted to version 3, are what Triton builds from that."""

import runpy
from itertools import product
from pathlib import Path

import tilescope as ts

TRITON = runpy.run_path(str(Path(__file__).with_name("test_triton.py")))
FORMS = ("16_F32F16F16_RS", "8_F32TF32TF32_RS_TN", "32_F32E4M3E4M3_RS_TN")


def test_triton_gives_our_attribute_the_owners_of_the_atom():
    cases = []
    for width, form, groups, name in product((8, 64, 256), FORMS, ("_1,_1", "_2,_2"), "AC"):
        mma = f"make_tiled_mma(SM90_64x{width}x{form}{{}}, Layout<Shape<{groups}>>{{}})"
        layout = ts.distribution(ts.read(mma).pick(name))
        cases.append((layout, ts.convert(ts.read(mma).pick(name), "triton")))
    asked = ({"attribute": text, "shape": layout.out_sizes} for layout, text in cases)
    for (layout, text), answer in zip(cases, TRITON["ask_triton"](asked), strict=True):
        assert "versionMajor = 3" in text
        ours = {name: list(map(tuple, bases)) for name, bases in layout.bases.items() if bases}
        assert ours == TRITON["their_bases"](answer), text
