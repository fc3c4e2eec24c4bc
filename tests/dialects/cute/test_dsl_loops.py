"""What a DSL kernel's loops keep, and what its host asks about the GPU."""

import textwrap

import pytest

import tilescope as ts
from tilescope.errors import Missing

HEAD = "import torch\nimport cutlass\nimport cutlass.cute as cute\nimport cutlass.utils as utils\n"
TILES = """scheduler = %s.create(parameters, cute.arch.block_idx(), cute.arch.grid_dim())
work = scheduler.initial_work_tile_info()
whole = cute.make_tensor(cute.make_ptr(cutlass.Float16, 0), cute.make_layout((4, 8, 2, 3, 5)))
while work.is_valid_tile:
    tile = whole[(None, None, *work.tile_idx)]
    row = whole[(None, 0, None, *cute.slice_(work.tile_idx, (None, None, 0)))]
    wide = cute.make_layout(work.tile_idx[0])
    scheduler.advance_to_next_work()
    work = scheduler.get_current_work()
"""
MMA = """mma = cute.make_tiled_mma(cute.nvgpu.MmaUniversalOp(cutlass.Float32), (4, 2, 1))
%s:
    threads = mma.thr_layout_vmnk
    mma = step(mma)
"""


def kernel(body, head=HEAD, **options):
    text = f"{head}@cute.kernel\ndef f(parameters, n):\n{textwrap.indent(body, '    ')}"
    return ts.read(text, **options)


@pytest.mark.parametrize("kind", ["StaticPersistent", "ClcDynamicPersistent"])
def test_a_schedulers_tile_has_three_indices_and_no_values(kind):
    document = kernel(TILES % f"utils.{kind}TileScheduler")
    assert document.pick("tile").in_sizes == (4, 8)
    assert document.pick("row").in_sizes == (4, 2)
    with pytest.raises(ts.Error, match="only the running kernel knows"):
        document.pick("wide")


def test_another_packages_scheduler_is_not_the_dsls():
    head = HEAD + "from mine import StaticPersistentTileScheduler\n"
    with pytest.raises(ts.Error, match="not followed"):
        kernel(TILES % "StaticPersistentTileScheduler", head).pick("tile")


@pytest.mark.parametrize("loop", ["while n", "for i in cutlass.range(n)"])
def test_a_compiled_loop_keeps_a_tiling(loop):
    assert kernel(MMA % loop).pick("threads").in_sizes == (1, 4, 2, 1)


@pytest.mark.parametrize("loop", ["while const_expr(n)", "for i in cutlass.range_constexpr(2)"])
def test_an_unrolled_loop_may_replace_it(loop):
    with pytest.raises(ts.Error, match=r"mma may be changed|'step' is not"):
        kernel(MMA % loop).pick("threads")


@pytest.mark.parametrize(
    ("size", "wanted"),
    [
        ("torch.cuda.get_device_capability()[0] if torch.cuda.is_available() else 1", 9),
        ("torch.cuda.get_device_properties(torch.cuda.current_device()).major", 9),
        ("torch.cuda.get_device_properties(0).shared_memory_per_block_optin", 232448),
        ("cutlass.base_dsl.BaseDSL._get_dsl().get_arch_enum().major", 9),
    ],
)
def test_the_device_is_the_target(size, wanted):
    body = f"row = cute.make_layout({size})"
    assert kernel(body, target="sm_90").pick().in_sizes == (wanted,)
    with pytest.raises(Missing, match="which NVIDIA GPU"):
        kernel(body).pick()


def test_imported_modules_bring_steps_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setattr("tilescope.limits.STEPS", 100)
    lines = (f"note_{i} = '{'.' * 40}'" for i in range(400))
    (tmp_path / "sizes.py").write_text("\n".join([*lines, "ROWS = 4"]))
    (tmp_path / "k.py").write_text(HEAD + "from sizes import ROWS\nt = cute.make_layout(ROWS)")
    assert ts.parse(tmp_path / "k.py").in_sizes == (4,)
