"""Time a whole `surefoot run --grad` of the Go1, with an empty cache and with a full one."""

import os
import subprocess
import sys
import tempfile

import scene


def main():
    urdf = scene.parser(__doc__).parse_args().urdf
    command = [sys.executable, "-m", "surefoot", "run", str(urdf), "--floating", "--ground"]
    command += ["--worlds", "1024", "--grad"]
    with tempfile.TemporaryDirectory() as root:
        folders = []

        def run(fresh):
            folders.extend([tempfile.mkdtemp(dir=root)] if fresh else [])
            environment = {**os.environ, "SUREFOOT_CACHE_DIR": folders[-1]}
            subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)

        jobs = {"first run": lambda: run(fresh=True), "cached run": lambda: run(fresh=False)}
        for name, seconds in scene.time_in_turn(jobs, rounds=5).items():
            print(f"{name:12}{scene.spread(seconds)} s")


if __name__ == "__main__":
    main()
