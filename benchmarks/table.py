"""Time Surefoot beside its peers, in turn and in one run. Each figure is a median with its range.

A rollout's error is that of q after 0.5 s against the same engine at dt / 20: the root mean square
over the coordinates, and the median over the worlds.
"""

import tempfile
import tracemalloc
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import gymnasium
import numpy as np

import engines
import errors
import gradients
import scene
import surefoot as sf
import surefoot.envs
import walking
import works
from surefoot import learn

ERROR_SECONDS, ERROR_WORLDS, REFINEMENT = 0.5, 8, 20
SLOW_PEERS = {"MJX": (engines.with_mjx, "jax"), "MuJoCo Warp": (engines.with_warp, "mujoco_warp")}


def show(work, engine, figure, ratio="", error=""):
    print(f"{work:24}{engine:22}{figure:46}{ratio:36}{error}".rstrip(), flush=True)


def race(title, jobs, rounds, error_by_name=None):
    """`jobs` has a function and its count of steps for each name. The first is the peer."""
    functions = {name: job for name, (job, _) in jobs.items()}
    scene.time_in_turn(functions, 1)
    seconds = scene.time_in_turn(functions, rounds)
    rates = {name: steps / seconds[name] for name, (_, steps) in jobs.items()}
    for name, rate in rates.items():
        peer = next(iter(rates.values()))
        ratio = "" if rate is peer else f"{scene.spread(rate / peer, '.3g')} ×"
        error = f"{error_by_name[name]:.1e}" if error_by_name else ""
        show(title, name, f"{scene.spread(rate, ',.0f')} steps/s", ratio, error)


def error_of(engine, work):
    short = work.cut(ERROR_WORLDS, ERROR_SECONDS)
    finer = short.with_substeps(short.substeps * REFINEMENT)
    return errors.between(engine(short)(), engine(finer)())


def rollouts(title, work, rounds, threads=1, dtypes=("float32",), slow_peers=()):
    entries = {"MuJoCo": (partial(engines.with_mujoco, threads=threads), work)}
    for dtype in dtypes:
        engine = partial(engines.with_surefoot, threads=threads, dtype=dtype)
        entries[f"Surefoot {dtype}"] = engine, work
    for name in slow_peers:
        engine, module = SLOW_PEERS[name]
        if find_spec(module):
            entries[name] = engine, work.cut(64, ERROR_SECONDS)
        else:
            show(title, name, f"left out, because {module} is not installed")
    jobs = {name: (engine(own), own.steps) for name, (engine, own) in entries.items()}
    race(title, jobs, rounds, {name: error_of(*entry) for name, entry in entries.items()})


def go1(options):
    work, dtypes = works.go1(options.urdf), ("float32", "float64")
    rollouts("Go1, one thread", work, options.rounds, 1, dtypes, ["MuJoCo Warp"])
    rollouts("Go1, two threads", work, options.rounds, 2, dtypes, ["MJX"])


def humanoid(options):
    rollouts("Humanoid", works.humanoid(), options.rounds)


def panda(options):
    rollouts("Panda", works.panda(), options.rounds)


def ant(options):
    """Each has both cores, and random actions."""

    def job(env, steps):
        actions = np.random.default_rng(0).uniform(-1, 1, (steps, *env.action_space.shape))

        def run():
            env.reset(seed=0)
            for action in actions.astype("float32"):
                env.step(action)

        return run, steps * env.num_envs

    theirs = {
        f"Ant-v5, {count} {mode}": gymnasium.make_vec("Ant-v5", count, mode)
        for mode, count in (("sync", 16), ("async", 2), ("async", 8))
    }
    jobs = {name: job(env, 4000 // env.num_envs) for name, env in theirs.items()}
    seconds = scene.time_in_turn({name: run for name, (run, _) in jobs.items()}, 2)
    jobs = dict(sorted(jobs.items(), key=lambda item: seconds[item[0]].min()))
    jobs["Surefoot, 1,024"] = job(gymnasium.make_vec("surefoot/Ant-v0", 1024, threads=2), 200)
    race("Ant, make_vec", jobs, options.rounds)
    for env in theirs.values():
        env.close()


def gradient(options):
    race("Go1, with the gradient", gradients.jobs(options.urdf), options.rounds)


def training(options):
    """The whole command, with an empty kernel cache."""
    with tempfile.TemporaryDirectory() as out:
        folders = [Path(out) / str(seed) for seed in range(options.rounds)]
        seconds = [walking.train(options.urdf, "shac", *each) for each in enumerate(folders)]
        misses = [learn.evaluate(folder)["velocity_error"] for folder in folders]
    score = f"{scene.spread(misses, '.3f')} m/s off"
    show("Learning to walk", "Surefoot float32", f"{scene.spread(seconds, '.0f')} s", score)


def chain(links):
    """It hangs, and its servos swing it about two axes in turn."""
    builder, parent = sf.Builder(), "world"
    for k in range(links):
        parent = builder.add_body(
            f"link{k}", parent, position=(0, 0, -0.1), mass=0.1, inertia=[1e-4] * 3
        )
        builder.add_joint(parent, "revolute", axis=np.eye(3)[k % 2], armature=0.01)
        builder.add_actuator(parent, "position", kp=10.0, kd=0.5)
    return builder.build()


def growth(options):
    """Of a forward and a backward pass. Memory is the peak of all that a new simulator takes."""

    def job(model, start, ctrls):
        def run(sim):
            tape = sim.record(sim.state(ctrls.shape[1], q=start), ctrls, scene.SUBSTEPS)[1]
            tape.backward(final={"q": 1.0})

        return lambda: partial(run, sf.Simulator(model, scene.DT, threads=1, on_failure="raise"))

    def standing(worlds=128, controls=25):
        """Small motions, so that a long gradient stays finite."""
        ctrls = scene.LEGS + 0.01 * (scene.targets(worlds, controls) - scene.LEGS)
        return job(scene.surefoot_model(options.urdf), scene.START, ctrls.astype("float32"))

    def swinging(links):
        ctrls = np.random.default_rng(0).uniform(-0.1, 0.1, (100, 128, links))
        return job(chain(links), None, ctrls.astype("float32"))

    def peak(make):
        tracemalloc.start()
        make()()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    for title, pair in {
        "128 to 1,280 worlds": (standing(controls=100), standing(1280, 100)),
        "2 to 20 s": (standing(controls=100), standing(controls=1000)),
        "10 to 100 links": (swinging(10), swinging(100)),
    }.items():
        jobs = {make: make() for make in pair}
        scene.time_in_turn(jobs, 1)
        small, large = scene.time_in_turn(jobs, options.rounds).values()
        time, memory = scene.spread(large / small, ".1f"), peak(pair[1]) / peak(pair[0])
        show(title, "Surefoot float32", f"{time} × the time", f"{memory:.1f} × the memory")


ROWS = {
    row.__name__: row for row in (ant, go1, humanoid, panda, gradient, growth, training)
}  # the Ant is first, because Gymnasium forks, which JAX's threads would not survive


def main():
    parser = scene.parser(__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    show("Work", "Engine", "Rate", "Against the first", "Error")
    for name in options.rows:
        ROWS[name](options)


if __name__ == "__main__":
    main()
