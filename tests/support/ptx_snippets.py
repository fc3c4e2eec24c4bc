"""Runs a few lines of PTX as a kernel."""

from tilescope.kernels.ptx.read import read_module
from tilescope.kernels.ptx.run import trace_kernel
from tilescope.kernels.trace import Launch

_KERNEL = """.version 8.0
.target sm_90a
.address_size 64
{before}
.visible .entry k(.param .u64 data, .param .u32 n{params}) {{
.reg .b32 %r<99>, t, n32, at, v; .reg .b64 %rd<99>, g; .reg .pred %p<99>;
.shared .align 16 .b8 s[1024];
ld.param.u64 g, [data]; cvta.to.global.u64 g, g; ld.param.u32 n32, [n];
mov.u32 t, %tid.x; mad.lo.u32 at, t, 4, s;
{body}
}}
"""


def kernel_text(body, params="", before=""):
    """`t` is the thread, `at` its word of the array `s`, `g` a pointer and `n32` a scalar."""
    return _KERNEL.format(body=body, params=params, before=before)


def run(body, n=None, threads=64, params="", before="", args=(), **launch):
    given = dict(args) | ({} if n is None else {(1, 0): n})
    module = read_module(kernel_text(body, params, before))
    return trace_kernel(
        module, "k", Launch((threads, 1, 1), args=given, names=("data", "n"), **launch)
    )


def offsets(trace, index=-1, nth=0):
    """What the active threads touch on one execution of one site, from the start of its region."""
    traced = trace.sites[index]
    assert traced.status == "counted", traced.why
    addresses, active = traced.execution(nth)
    region = trace.region_of(traced.site.space, int(addresses[active][0]))
    return (addresses[active] - region.start).tolist()


def statuses(trace):
    return [traced.status for traced in trace.sites]


def loop(body, step=1):
    """`%r90` counts from 0 up to `n`."""
    return f"""mov.u32 %r90, 0;
    LOOP: {body}
    add.u32 %r90, %r90, {step}; setp.lt.u32 %p90, %r90, n32; @%p90 bra LOOP;"""
