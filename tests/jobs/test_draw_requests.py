"""A line's picture puts each lane on the element that `where` names for it."""

import numpy as np
import pytest

import tilescope as ts
from tilescope.jobs.draw.requests import touched_arrays
from tilescope.jobs.kernel.touches import requests_of

SOURCE = """\
__global__ void k(const float4* in, float* out, const char* bytes) {
  __shared__ __align__(16) float cube[2][12][16], flat[200], over[4][8];
  int t = threadIdx.x + 24 * threadIdx.y;
  *(float4*)&cube[t & 1][t / 4][t & 2 ? 8 : 4] = in[t * 1000];
  if (t % 3) flat[t * 4] = bytes[t * 7 - 20];
  over[t / 8][t % 8] = t;
  __syncthreads();
  for (int i = 0; i < 3; i++) out[t + i * 100000] = cube[1][i][t % 5] + flat[t] + over[0][t % 8];
}
"""


@pytest.mark.slow
def test_every_touch_is_drawn_on_its_own_element_and_nothing_else_is():
    declared = set()
    for access in ts.check(SOURCE, block=(24, 2)).accesses:
        requests = list(requests_of(access))
        want = {(r.execution, t.lane, r.warp): t for r in requests for t in r.touches()}
        seen = set()
        for name, size, shape, scene in touched_arrays(access, requests, 32, True):
            declared |= {(access.line, name)} if shape else set()
            for root in np.argwhere(scene.layout.valid()[0]).tolist():
                touch, cell = want[tuple(root)], scene.layout(0, *root)
                fields = scene.fields_at([np.array(at) for at in (0, *root)])
                assert (name, fields["x"], fields["y"]) == (touch.array, *touch.thread[:2])
                if shape:
                    assert cell == touch.indices
                else:
                    rows, columns = scene.panels[-1].ticks
                    assert (rows[cell[0]] + int(columns[cell[1]])) * (size or 1) == touch.byte
                seen.add(tuple(root))
        assert seen == want.keys()
    assert declared == {(4, "cube"), (8, "cube"), (8, "over")}
