"""Inverse and forward dynamics in batches, beside Pinocchio, heyoka and CasADi."""

import ctypes
import importlib.util
import os
import re
import time
from functools import partial

import numpy as np

import taming
from benchmarks import rigid_peers as peers
from benchmarks.harness import PAGE, duration, publish, race, table, verdict
from taming.algebra.graph.function import operation_count
from taming.compiler.llvm.code import Code
from taming.compiler.llvm.jit import Library, host, object_code
from taming.compiler.llvm.loops import batch_source
from taming.dynamics.formulation import Formulation
from taming.dynamics.quantities import EXPORTED
from taming.plotting.style import COLORS, GREY, figure

STATES = 10_000
PINOCCHIO_TARGETS = {"UR5 inverse": 75, "UR5 forward": 30, "Talos inverse": 35, "Talos forward": 35}
COMPILERS = {"heyoka": (peers.in_heyoka, 1.5), "CasADi": (peers.in_casadi, 5)}
# heyoka has wheels for Linux only.
COMPILERS = {k: x for k, x in COMPILERS.items() if importlib.util.find_spec(k.lower())}


def peak():
    """Return a call that does nothing but independent multiply-adds, and its operations."""
    code, rounds, chains = Code(host().width), 10_000, 12
    with code.count(0, rounds):
        sums = [code.load("%x", i) for i in range(chains)]
        for _ in range(16):
            sums = [code.fma(x, 0.5, 0.25) for x in sums]
        for i, x in enumerate(sums):
            code.store(x, "%x", i)
    code.do("ret void")
    library = Library(object_code(code.define("void @peak(ptr %x)"), host()))
    run = library.function("peak", None, ctypes.c_void_p)
    room = (ctypes.c_double * (chains * code.width))()
    return partial(run, room), 2 * rounds * 16 * chains * code.width


def executed(function):
    """Count the kernel's arithmetic on one state, with that of its sines and cosines."""
    source = batch_source(function, 1, host())
    return 2 * source.count("@llvm.fma.") + len(re.findall(r"= f(add|sub|mul|div) ", source))


def contest(robot, model, name):
    """Return each contender's time for one state and its time to compile, and our peak share."""
    states = list(np.random.default_rng(0).normal(size=(3, STATES, model.nv)))
    function, out = Formulation(robot).trace(EXPORTED[name]), np.empty_like(states[0])
    kernel = getattr(taming.WorkflowFacade(robot).compile(), name)
    makers = {"taming": lambda: partial(kernel, *states, out=out)}
    makers["Pinocchio"] = partial(peers.in_parallel, name, model, states)
    makers |= {peer: partial(make, function, states) for peer, (make, _) in COMPILERS.items()}
    calls, first = {}, {}
    for contender, make in makers.items():
        start = time.perf_counter()
        calls[contender] = make()
        result = calls[contender]()
        first[contender] = time.perf_counter() - start
        peers.require_equal(out, result)
    calls["peak"], operations = peak()
    best = race(calls, rounds=30, seconds=4)
    rate = operations / best.pop("peak")
    each = {contender: seconds / STATES for contender, seconds in best.items()}
    return each, first, operation_count(function).total, executed(function) / each["taming"] / rate


def draw(times):
    path = PAGE.parent / "img" / "performance.png"
    path.parent.mkdir(exist_ok=True)
    colors = dict(zip(["taming", *COMPILERS], COLORS, strict=False)) | {"Pinocchio": GREY}
    with figure(path, 1, 2, size=(7.5, 3.8), sharex=True) as (fig, axes):
        for ax, name in zip(axes, ("inverse", "forward"), strict=True):
            for k, (contender, color) in enumerate(colors.items()):
                values = [times[f"{robot} {name}"][contender] for robot in peers.FILES]
                places = np.arange(len(values)) + 0.21 * (k - (len(colors) - 1) / 2)
                bars = ax.barh(places, np.multiply(values, 1e9), 0.19, color=color, label=contender)
                ax.bar_label(bars, [duration(x) for x in values], padding=2, fontsize=8)
            ax.set_yticks(range(len(peers.FILES)), list(peers.FILES))
            ax.set(xscale="log", xlabel="time for one state [ns]", title=f"{name.title()} dynamics")
            ax.invert_yaxis()
        low, high = axes[0].get_xlim()
        axes[0].set_xlim(low / 1.5, high * 3)
        fig.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)


def main():
    os.environ["TAMING_THREADS"] = "1"
    times, ours, theirs = {}, [], []
    for robot_name in peers.FILES:
        robot, model = peers.example(robot_name)
        for name in ("inverse", "forward"):
            work = f"{robot_name} {name}"
            each, first, operations, share = contest(robot, model, name)
            times[work] = each
            ours.append(
                [
                    work,
                    f"{operations:,}",
                    duration(each["taming"]),
                    f"{share:.0%}",
                    duration(first["taming"]),
                ]
            )
            for peer in ["Pinocchio", *COMPILERS]:
                target = COMPILERS[peer][1] if peer in COMPILERS else PINOCCHIO_TARGETS.get(work)
                cells = verdict(each[peer] / each["taming"], target)
                theirs.append([work, peer, duration(each[peer]), *cells, duration(first[peer])])
    draw(times)
    publish(
        "dynamics",
        "Dynamics in batches",
        f"{STATES:,} random states on one core, with every contender writing into an array that "
        "exists. The robots are example-robot-data's: the UR5, the Panda with two free fingers, "
        "and the Talos with 32 joints and a fixed base.",
        "![Time for one state in a batch](img/performance.png)",
        table(["Work", "Operations", "One state", "Share of peak", "First batch"], ours),
        "The share of peak is the kernel's arithmetic, sines and cosines included, over that of a "
        f"loop of nothing but multiply-adds on {host().width} lanes. The first batch includes "
        "tracing and compiling.",
        table(["Work", "Peer", "One state", "Ratio", "Target", "First batch"], theirs),
        "Pinocchio is `rneaInParallel` or `abaInParallel` with one thread. heyoka's `cfunc` and "
        "CasADi's C, built with `-O3 -march=native`, are given our own graph, so those rows "
        "compare compilers alone.",
        peers=["llvmlite", "pin", *(name.lower() for name in COMPILERS)],
    )


if __name__ == "__main__":
    main()
