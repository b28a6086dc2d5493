"""Install Surefoot as a user would, in an environment of its own, and try it. It needs uv.

    python scripts/check_install.py wheel     # or git: no extras, no compiler and an empty cache
    python scripts/check_install.py oldest    # or newest: every extra, and a few of the tests

uv's own variables apply, so UV_TORCH_BACKEND=cpu spares the download of PyTorch's CUDA libraries.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOR_TESTS = ["pytest", "psutil"]
# Between them these call every dependency. Each is a file, and words of its tests' names.
SMOKE = {
    "test_extras.py": "missing_extra",
    "cli/test_cli.py": "saved_scene one_line replay_reproduces",
    "diagnosis/test_pictures.py": "video_holds",
    "model/builder/test_meshes.py": "every_format parts_of_a_scene",
    "formats/usd/test_robots.py": "every_format",
    "formats/urdf/test_xacro.py": "its_expansion",
    "formats/mjcf/elements/test_bodies.py": "png",
    "simulation/bridges/test_bridges.py": "torch_gives torch_frees hooks second_derivatives jax",
    "envs/test_adapters.py": "autoreset_mode native_vecenv same_infos true_returns cartpole",
    "learn/test_training.py": "never_overwritten users_own",
    "formats/mjcf/test_export.py": "same_places keeps_its_tendons",
    "view/test_serving.py": "loopback writes_a_page",
    "simulation/bridges/test_gpu_arrays.py": "test_torch test_jax",
    "compiler/cuda/test_driver.py": "failed_call exhausted",
}


def run(*command: object, **options: object) -> None:
    subprocess.run([str(each) for each in command], check=True, **options)


def try_bare(source: object, python: Path, folder: Path) -> None:
    run(python, "-m", "pip", "install", "--quiet", "--only-binary", ":all:", source)
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    commands = (
        ["python", "-c", example],
        ["surefoot", "run", "quadruped", "--floating", "--ground", "--grad"],
    )
    for number, command in enumerate(commands):
        alone = {"PATH": str(python.parent), "SUREFOOT_CACHE_DIR": str(folder / f"cache{number}")}
        run(*command, cwd=folder, env=alone)


def try_extras(wheel: Path, python: Path, resolution: str) -> None:
    install = "uv", "pip", "install", "--quiet", "--python", python
    run(*install, "--resolution", resolution, "-r", ROOT / "pyproject.toml", "--all-extras")
    run(*install, "--reinstall-package", "surefoot", wheel, *FOR_TESTS)
    run("uv", "pip", "list", "--python", python)
    run(python, "-m", "surefoot", "train", "--help", stdout=subprocess.DEVNULL)
    policy = ROOT / "tests" / "stored" / "training-1"
    run(python, "-m", "surefoot", "eval", policy, "--engine", "mujoco", "--episodes", 2)
    run(python, "-m", "surefoot", "export", policy, "--out", wheel.parent / "policy.onnx")
    pairs = [(Path(file).name, word) for file, words in SMOKE.items() for word in words.split()]
    chosen = " or ".join(f"({file} and {word})" for file, word in pairs)
    files = (ROOT / "tests" / file for file in SMOKE)
    run(python, "-m", "pytest", "-q", "--tb=short", "-k", chosen, *files)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["wheel", "git", "oldest", "newest"])
    parser.add_argument("--python", default=sys.executable, help="a version, or an interpreter")
    parser.add_argument("--into", type=Path, help="install in this environment, not in a new one")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONPATH", None)  # only what is installed may be found
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if not arguments.into:
            run("uv", "venv", "--quiet", "--seed", "--python", arguments.python, folder / "venv")
        python = (arguments.into or folder / "venv").absolute() / "bin" / "python"
        run("uv", "build", "--quiet", "--out-dir", folder, ROOT)  # the wheel, by way of the sdist
        (wheel,) = folder.glob("*.whl")
        if arguments.what in ("wheel", "git"):
            try_bare(wheel if arguments.what == "wheel" else f"git+{ROOT.as_uri()}", python, folder)
        else:
            try_extras(wheel, python, "lowest-direct" if arguments.what == "oldest" else "highest")


if __name__ == "__main__":
    main()
