"""Train a quadruped with the command line and an empty kernel cache, time it, and score it."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import scene
from surefoot import learn
from surefoot.learn.plots import learning_curves


def train(urdf, algo, seed, folder, pose=None, device="cpu"):
    command = [sys.executable, "-m", "surefoot", "train", "quadruped", "--robot", urdf]
    command += ["--algo", algo, "--seed", str(seed), "--out", folder, "--device", device]
    command += ["--pose", pose] if pose else []
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        environment = os.environ | {"SUREFOOT_CACHE_DIR": cache}
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start


def main():
    parser = scene.parser(__doc__)
    parser.add_argument("--pose")
    parser.add_argument("--algos", nargs="+", default=["shac", "ppo"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--engines", nargs="*", default=["surefoot", "mujoco"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark"), help="a new folder")
    options = parser.parse_args()

    histories = {}
    for algo in options.algos:
        for seed in options.seeds:
            folder = options.out / f"{algo}-{seed}"
            seconds = train(options.urdf, algo, seed, folder, options.pose, options.device)
            print(f"{algo}, seed {seed}: {seconds:.0f} s", flush=True)
            histories[f"{algo.upper()}, seed {seed}"] = learn.Run.load(folder).history
            for engine in options.engines:
                scores = learn.evaluate(folder, engine=engine, plot=folder / f"{engine}.png")
                air = " ".join(f"{each:.2f}" for each in scores["foot_air_fraction"])
                print(
                    f"  {engine:9}{scores['velocity_error']:.3f} m/s, {scores['turn_error']:.3f} "
                    f"rad/s, {scores['fall_rate']:.1%} fell, feet in the air {air}",
                    flush=True,
                )
    learning_curves(histories, options.out / "curves.png")


if __name__ == "__main__":
    main()
