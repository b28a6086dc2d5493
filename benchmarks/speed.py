"""Time Surefoot in float32 beside its peers, on one thread, with each engine's error by its rate.

    python benchmarks/speed.py --menagerie mujoco_menagerie --urdf go1.urdf
    python benchmarks/speed.py --menagerie mujoco_menagerie --rows scenes wild --scenes go2 leap
    python benchmarks/speed.py --files robot.xml

Engines take turns. Rates are for a second of processor time, and are the median of the rounds.
An error is that of q after 0.5 s against the same engine at 0.125 ms, or at an eighth of the step
if that is shorter: the root mean square over the coordinates, and the median over the worlds.
That reference is in float64, but for MotrixSim, which has none.
"""

import argparse
import dataclasses
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import mujoco

import scene
import speed_growth
import speed_rollouts
import speed_steps
import works
from surefoot.compiler import Cpu, Target

ROWS = ("scenes", "wild", "cubes", "equal_error", "backward", "step", "growth")
CUBES = {"leap_cube": works.leap_cube, "2f85_cube": works.gripper_cube}
SCENES = (*works.MENAGERIE, *CUBES, "go1", "panda_cube", *speed_growth.SCENES)


def parse():
    parser = scene.parser(__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    add = parser.add_argument
    add("--menagerie", type=Path, help="a checkout of mujoco_menagerie")
    add("--files", nargs="+", type=Path, default=[], help="MJCF files, in place of the scenes")
    add("--rows", nargs="+", choices=ROWS, default=ROWS, metavar="ROW", help=", ".join(ROWS))
    add("--scenes", nargs="+", choices=SCENES, metavar="SCENE", help=", ".join(SCENES))
    add("--worlds", type=int, default=16, help="of the MJCF scenes (16)")
    add("--rounds", type=int, default=3, help="of each timing (3)")
    add("--error-worlds", type=int, default=8, help="that get a reference (8); 0 skips the errors")
    add("--avx2", action="store_true", help="compile as for a CPU without AVX-512")
    options = parser.parse_args()
    if min(options.worlds, options.rounds) < 1 or options.error_worlds < 0:
        parser.error("--worlds and --rounds must be positive, and --error-worlds not negative")
    options.scenes = options.scenes or ([] if options.files else SCENES)
    for path in (options.urdf, options.menagerie, *options.files):
        if path and not path.exists():
            parser.error(f"{path} does not exist")
    target = Target.host()
    if options.avx2:
        target = dataclasses.replace(target, cpu="x86-64-v3", features="", vector_bits=256)
    options.device = Cpu(target)
    return options


def introduce(options):
    target = options.device.target
    print(f"Surefoot {version('surefoot')} in float32, on one thread of {target.cpu}", end=" ")
    print(f"with vectors of {target.vector_bits} bits ({target.vector_bits // 32} lanes)")
    print(f"MuJoCo {version('mujoco')} in float64")
    if speed_rollouts.MOTRIXSIM in speed_rollouts.PEERS:
        print(f"MotrixSim {version('motrixsim')} in float32")
    else:
        print("MotrixSim is left out, because motrixsim is not installed")
    if not options.menagerie and not options.files:
        print("Menagerie's scenes are left out, because --menagerie is not given")


def rows(options):
    """For each row, the function that prints it and the scenes that were chosen for it."""
    folder, worlds = options.menagerie, options.worlds

    def chosen(scenes, is_possible=True):
        return {name: scenes[name] for name in scenes if is_possible and name in options.scenes}

    files = {name: folder / file for name, file in chosen(works.MENAGERIE, folder).items()}
    files |= {f"{k}: {file.stem:.10}": file for k, file in enumerate(options.files, 1)}
    mild = {name: cache(partial(works.from_file, file, worlds)) for name, file in files.items()}
    wild = {f"{name}, wild": lambda make=make: works.wild(make()) for name, make in mild.items()}
    cubes = chosen({n: cache(partial(make, folder, worlds)) for n, make in CUBES.items()}, folder)
    go1 = chosen({"go1": lambda: works.go1(options.urdf, 64).cut(64, 0.5)})
    single = chosen({"go1": partial(works.go1, options.urdf, 1)})
    single |= chosen({"panda_cube": partial(works.panda_cube, folder, 1)}, folder)
    race, size = speed_rollouts.beside_peers, f"in {worlds} worlds for 0.5 s"
    return {
        "scenes": (partial(race, f"Controls near the keyframe's, {size}"), mild),
        "wild": (partial(race, f"Controls anywhere in their ranges, {size}"), wild),
        "cubes": (partial(race, f"Holding a cube, {size}", has_cube=True), cubes),
        "equal_error": (speed_rollouts.equal_error, go1),
        "backward": (speed_rollouts.backward, mild | wild | cubes | go1),
        "step": (speed_steps.single_steps, single),
        "growth": (speed_growth.growth, chosen(speed_growth.SCENES)),
    }


def main():
    options = parse()
    mujoco.set_mju_user_warning(lambda text: None)  # the table says what diverged
    introduce(options)
    chosen = [row for name, row in rows(options).items() if name in options.rows and row[1]]
    if not chosen:
        raise SystemExit("None of these rows has any of these scenes")
    for run, scenes in chosen:
        run(scenes, options)


if __name__ == "__main__":
    main()
