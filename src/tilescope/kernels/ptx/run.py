"""From a kernel's PTX and its launch to the trace of block (0, 0, 0)."""

from dataclasses import replace

import numpy as np

from tilescope import limits
from tilescope.errors import Error, did_you_mean, quoted
from tilescope.kernels.ptx.accesses import MemoryUnit
from tilescope.kernels.ptx.arguments import KernelArguments
from tilescope.kernels.ptx.effects import Effect
from tilescope.kernels.ptx.flow import BasicBlock, FlowGraph, is_barrier
from tilescope.kernels.ptx.link import LinkedKernel, link
from tilescope.kernels.ptx.machine import PtxMachine
from tilescope.kernels.ptx.memory import FollowedMemory
from tilescope.kernels.ptx.read import PtxModule
from tilescope.kernels.ptx.slicing import KernelSlice
from tilescope.kernels.ptx.state import LANES, BlockState
from tilescope.kernels.record import Recorder
from tilescope.kernels.trace import CutLoop, Launch, Region, Trace

_MOST_THREADS = 1024
_SMALLER_GUESS = 64


def trace_kernel(module: PtxModule, name: str, launch: Launch) -> Trace:
    if name not in module.kernels:
        raise Error(f"there is no kernel {quoted(name)}", hint=did_you_mean(name, module.kernels))
    if min(launch.block) < 1 or launch.threads > _MOST_THREADS:
        raise Error(f"a block has from 1 to {_MOST_THREADS:,} threads, not {launch.block}")
    kernel = link(module, module.kernels[name])
    trace = _traced(kernel, launch)
    if not trace.sites and trace.skipped_on:
        # Four sizes of 256 multiply to 0 in 32 bits, and then a bounds check lets no thread in.
        smaller = _traced(kernel, replace(launch, guess=_SMALLER_GUESS))
        return smaller if smaller.sites else trace
    return trace


def _traced(kernel: LinkedKernel, launch: Launch) -> Trace:
    code, state = KernelSlice(FlowGraph(kernel)), BlockState(kernel, launch)
    arguments = KernelArguments(state)
    regions = _variables(kernel, launch) + arguments.regions
    recorder = Recorder(launch, LANES, regions)
    recorder.bugs.written_anywhere = any(one.name == "mapa" for one in code.code)
    memory = FollowedMemory(state, arguments, regions, code.followed)
    machine = PtxMachine(MemoryUnit(state, code, memory, recorder))
    with np.errstate(all="ignore"):
        unfinished = machine.run()
    _give_up(machine, unfinished)
    return recorder.finish(kernel.function.name, arguments.assumed, _attribute_assumptions(machine))


def _variables(kernel: LinkedKernel, launch: Launch) -> list[Region]:
    regions = []
    for variable, space, address in kernel.placed.values():
        dynamic = space == "shared" and not variable.size
        size = launch.shared_bytes if dynamic else variable.size
        if space in ("shared", "global"):
            regions.append(Region(space, variable.name, address, size, dynamic))
    return regions


def _give_up(machine: PtxMachine, unfinished: set[BasicBlock]) -> None:
    """Accesses that a limit or a trap kept from running are unknown."""
    kernel, unit, recorder = machine.state.kernel, machine.unit, machine.recorder
    stopped = f"the run was cut at the limit of {limits.KERNEL_STEPS:,} steps"
    trapped = (
        machine.trap and f"the block traps, or fails an assertion, at {kernel.where(machine.trap)}"
    )
    if trapped:
        recorder.note(f"With these arguments {trapped}.")
    if unfinished and not recorder.cuts:
        recorder.cuts.append(
            CutLoop((), kernel.module.span(kernel.function.position).line, stopped)
        )
    for block in machine.graph.blocks:
        for one in block.instructions:
            if block in unfinished:
                unit.give_up(one, stopped)
            elif trapped and one not in unit.sites and not machine.graph.doomed(block):
                unit.give_up(one, trapped)
            if block in unfinished or block in machine.loops.cut:
                for site in unit.sites.get(one, {}).values():
                    recorder.of(site).cut = recorder.of(site).status == "unknown"


def _attribute_assumptions(machine: PtxMachine) -> set[str]:
    """Tells each site what it rests on. Returns what the accesses that never ran rest on."""
    unit, code, recorder, names = (
        machine.unit,
        machine.code,
        machine.recorder,
        machine.state.taints.names,
    )
    skipped_on: set[str] = set()
    for block in machine.graph.blocks:
        if block.last and is_barrier(block.last):
            recorder.bugs.barriers_rest_on.update(names(machine.block_taints[block]))
        for one in filter(code.effects.__contains__, block.instructions):
            effect, control = (
                code.effects[one],
                names(machine.block_taints[block] | unit.guard_taints[one]),
            )
            sites = [site for site in unit.sites.get(one, {}).values() if recorder.reached(site)]
            for site in sites:
                recorder.rests(site, control, names(unit.address_taints[site]))
            if effect is Effect.SYNCHRONISE:
                recorder.bugs.barriers_rest_on.update(control)
            elif (
                not sites
                and code.spaces(one) & {"shared", "global"}
                and not machine.graph.doomed(block)
            ):
                skipped_on.update(control)
                if effect is not Effect.LOAD and "shared" in code.spaces(one):
                    recorder.bugs.stores_rest_on.update(control)
    return skipped_on
