"""The rows of `speed.py` that time rollouts of many worlds, and their backward passes."""

from functools import partial
from importlib.util import find_spec

import numpy as np

import engines
import errors
import scene
import surefoot as sf
import works
from speed_table import heading, processor_seconds, show, show_rates, summarise

MUJOCO, BATCH, MOTRIXSIM, SUREFOOT = "mujoco.rollout", "mujoco.batch", "MotrixSim", "Surefoot"
PEERS = {MUJOCO: engines.with_mujoco, BATCH: engines.with_batch}
if find_spec("motrixsim"):
    PEERS[MOTRIXSIM] = engines.with_motrixsim


def _errors(work, makers, ends, worlds):
    finer, found = errors.refined(work.cut(worlds, work.seconds)), {}
    for name, last in ends.items():
        precise = {"dtype": "float64"} if name == SUREFOOT else {}
        if name == BATCH and np.array_equal(last, ends[MUJOCO]):
            found[name] = found[MUJOCO]  # the same bits, so the same reference
            continue
        try:
            found[name] = errors.between(last, makers[name](finer, **precise)())
        except engines.Refusal:
            found[name] = np.inf
    return found


def _note(work, path, has_cube):
    """What went wrong in a path of (controls, worlds, nq), if anything."""
    worlds = path.shape[1]
    if diverged := np.isnan(path[-1]).any(axis=1).sum():
        return f"diverges in {diverged} of {worlds} worlds"
    if has_cube:
        held = sum(all(works.holds_cube(work, q) for q in each) for each in path.swapaxes(0, 1))
        return f"holds the cube throughout in {held} of {worlds} worlds"
    return ""


def _race(title, work, options, has_cube, peers=PEERS):
    """Print a line for each engine, and return Surefoot's rate over each peer's."""
    makers = peers | {SUREFOOT: partial(engines.with_surefoot, device=options.device)}
    try:
        jobs = {name: make(work, at=slice(None)) for name, make in makers.items()}
        paths = {name: job() for name, job in jobs.items()}
        seconds = processor_seconds(jobs, options.rounds)
    except engines.Refusal as refusal:
        others = {name: make for name, make in peers.items() if name != refusal.engine}
        ratios = _race(title, work, options, has_cube, others)
        show(title, refusal.engine, note=refusal)
        return ratios
    ends = {name: path[-1] for name, path in paths.items()}
    found = _errors(work, makers, ends, options.error_worlds) if options.error_worlds else {}
    notes = {name: _note(work, path, has_cube) for name, path in paths.items()}
    show_rates(title, work.steps, seconds, found, notes)
    ours = seconds.pop(SUREFOOT)
    return {name: np.median(times / ours) for name, times in seconds.items()}


def beside_peers(title, scenes, options, has_cube=False):
    """`scenes` has a function that makes a `Work` for each name."""
    heading(title, "Scene", "Engine", "Steps/s", f"× {MUJOCO}", "Error")
    ratios = {peer: {} for peer in PEERS}
    for name, make in scenes.items():
        try:
            found = _race(name, make(), options, has_cube)
        except engines.Refusal as refusal:
            show(name, refusal.engine, note=refusal)
            continue
        except (sf.FileError, sf.WorldError) as error:
            show(name, SUREFOOT, note=f"fails, and counts as 0: {str(error).splitlines()[0]}")
            found = dict.fromkeys(PEERS, 0.0)
        for peer, ratio in found.items():
            ratios[peer][name] = ratio
    for peer, by_scene in ratios.items():
        summarise(f"Surefoot over {peer}", by_scene)


def equal_error(scenes, options):
    """At our longest step that divides 20 ms and is as accurate as MuJoCo at 5 ms."""
    title = "The Go1 at equal error, in 64 worlds for 0.5 s"
    heading(title, "Step", "Engine", "× real time", f"× {MUJOCO}", "Error")
    work, ours = scenes["go1"](), partial(engines.with_surefoot, device=options.device)
    finer, peer = errors.refined(work), engines.with_mujoco(work)
    allowed = errors.between(peer(), engines.with_mujoco(finer)())
    exact, tried = ours(finer, dtype="float64")(), {}
    for count in range(1, finer.substeps):
        job = ours(work.with_substeps(count))
        tried[count] = errors.between(job(), exact)
        if tried[count] <= allowed:
            break
    else:
        raise SystemExit("At no step is Surefoot as accurate as MuJoCo")
    seconds = processor_seconds({MUJOCO: peer, SUREFOOT: job}, 3 * options.rounds)
    rates = {
        name: f"{work.ctrls.shape[1] * work.seconds / np.median(times):,.0f}"
        for name, times in seconds.items()
    }
    show(f"{1e3 * scene.DT:.3g} ms", MUJOCO, rates[MUJOCO], "", f"{allowed:.1e}")
    ratio = scene.spread(seconds[MUJOCO] / seconds[SUREFOOT])
    for each, error in tried.items():
        step = f"{1e3 * scene.DT * work.substeps / each:.3g} ms"
        if each == count:
            show(step, SUREFOOT, rates[SUREFOOT], ratio, f"{error:.1e}")
        else:
            show(step, SUREFOOT, error=f"{error:.1e}", note="less accurate than MuJoCo")


def _backward(title, work, options):
    sim = sf.Simulator(work.model, work.twin.opt.timestep, device=options.device, threads=1)
    given = sim.state(work.ctrls.shape[1], q=work.q), work.ctrls.astype("float32"), work.substeps
    tape = sim.record(*given)[1]
    jobs = {
        "rollout": partial(sim.rollout, *given),
        "record": partial(sim.record, *given),
        "backward": partial(tape.backward, final={"q": 1.0}),
    }
    sim.rollout(*given)
    flagged = np.count_nonzero(jobs["backward"]().status)
    seconds = processor_seconds(jobs, options.rounds)
    ratio, recording = (seconds[name] / seconds["rollout"] for name in ("backward", "record"))
    note = f"record takes {np.median(recording):.2f}"
    note += f"; {flagged} worlds have no gradient" if flagged else ""
    rate = f"{work.steps / np.median(seconds['backward']):,.0f}"
    show(title, SUREFOOT, rate, scene.spread(ratio), note=note)
    return np.median(ratio)


def backward(scenes, options):
    heading("A backward pass, from the last q", "Scene", "Engine", "Steps/s", "Time over rollout's")
    ratios = {}
    for name, make in scenes.items():
        try:
            ratios[name] = _backward(name, make(), options)
        except engines.Refusal as refusal:
            show(name, refusal.engine, note=refusal)
        except sf.FileError as error:
            show(name, SUREFOOT, note=f"refuses the file: {str(error).splitlines()[0]}")
    summarise("Backward over forward", ratios, worst=max)
