"""Time MJCF files, unchanged and each at its own dt, beside `mujoco.rollout` on one thread."""

import argparse
from pathlib import Path

import engines
import scene
import surefoot as sf
import works


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--worlds", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for file in options.files:
        name = "/".join(file.parts[-2:])
        try:
            work = works.from_file(file, options.worlds)
        except sf.FileError:
            print(f"{name:44} is refused")
            continue
        jobs = {"MuJoCo": engines.with_mujoco(work), "Surefoot": engines.with_surefoot(work)}
        scene.time_in_turn(jobs, 1)  # which compiles
        seconds = scene.time_in_turn(jobs, options.rounds)
        ratios = seconds["MuJoCo"] / seconds["Surefoot"]
        print(f"{name:44} {scene.spread(ratios)} × MuJoCo", flush=True)


if __name__ == "__main__":
    main()
