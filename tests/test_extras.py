"""Without an extra, the rest works, and what needs it gives the command that installs it."""

import json
import re
import shlex
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest

from scenes import ell
from surefoot.errors import missing_extra
from urdf_text import link, mesh, write_urdf

TESTS = Path(__file__).parent
PROJECT = tomllib.loads((TESTS.parent / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
RUN, FAILURE = (str(TESTS / "stored" / name) for name in ("training-1", "failure-1.npz"))

# The extra, the modules to leave visible, and Python code or the arguments of a command.
USES = [
    ("train", "", "from surefoot import learn"),
    ("train", "", ["train", "cartpole"]),
    ("train", "", ["eval", RUN]),
    ("train", "", ["export", RUN, "--out", "policy.onnx"]),
    ("torch", "", "envs.make_torch('cartpole', 1)"),
    ("jax", "", "envs.make_jax('cartpole')"),
    ("sb3", "", "envs.make_sb3('cartpole', 1)"),
    ("view", "", "from surefoot import view"),
    ("view", "", ["view", "cartpole"]),
    ("view", "", ["replay", FAILURE, "--plot", "failure.png"]),
    ("video", "", "sf.save_video('run.mp4', [])"),
    ("video", "", ["run", "cartpole", "--video", "run.mp4"]),
    ("xacro", "", "sf.load('robot.urdf.xacro')"),
    ("xacro", "", ["inspect", "robot.urdf.xacro"]),
    ("decompose", "", "sf.load('robot.urdf', decompose=True)"),
    ("decompose", "", ["inspect", "robot.urdf", "--decompose"]),
    ("usd", "", "sf.load('robot.usda')"),
    ("usd", "", ["inspect", "robot.usda"]),
    ("cuda", "", "sf.Simulator(sf.load('cartpole'), device='cuda')"),
    ("cuda", "", ["run", "cartpole", "--device", "cuda"]),
    # These need two extras, and so come after every use that needs one.
    ("train", "viser", ["view", RUN]),
    ("usd", "viser", ["view", "cartpole", "--usd", "run.usd"]),
    ("mujoco", "train", f"from surefoot import learn; learn.evaluate({RUN!r}, engine='mujoco')"),
    ("mujoco", "train", ["eval", RUN, "--engine", "mujoco"]),
]

# One process tries them all, since each would take a second to start.
_TRY = """
import json, sys
from importlib import metadata

hidden, uses = json.load(sys.stdin)

class Hider:
    def find_spec(self, name, *_):
        if name in hidden:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

def version(name, real=metadata.version):
    if name in hidden:
        raise metadata.PackageNotFoundError(name)
    return real(name)

sys.meta_path.insert(0, Hider())
metadata.version = version

import surefoot as sf
from surefoot import envs
from surefoot.cli.main import main

messages = []
for shown, use in uses:
    hidden = [name for name in hidden if name not in shown]
    try:
        sys.argv[1:] = use
        exec(use) if isinstance(use, str) else main()
        messages.append("no error")
    except (sf.SurefootError, SystemExit) as error:
        messages.append(str(error))
print(json.dumps(messages))
"""


def modules(extra):
    names = (re.match(r"[\w-]+", each)[0] for each in EXTRAS[extra])
    renamed = {"cuda-bindings": "cuda", "usd-core": "pxr"}
    return [renamed.get(name, name.replace("-", "_")) for name in names]


@pytest.mark.slow
def test_each_use_of_a_missing_extra_names_it(tmp_path):
    ell().export(tmp_path / "ell.stl")
    robot = write_urdf(tmp_path / "robot.urdf", link("a", mesh("ell.stl")))
    (tmp_path / "robot.urdf.xacro").write_text(robot.read_text())
    hidden = [name for extra in EXTRAS for name in modules(extra)]
    uses = [(modules(shown) if shown in EXTRAS else [shown], use) for _, shown, use in USES]
    result = subprocess.run(
        [sys.executable, "-c", _TRY],
        input=json.dumps([hidden, uses]),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    messages = json.loads(result.stdout.splitlines()[-1])
    for (extra, _, use), message in zip(USES, messages, strict=True):
        start = "" if isinstance(use, str) else "error: "
        wanted = rf"{start}.+ needs [\w-]+, of the extra '{extra}'; .*pip install .+"
        assert re.fullmatch(wanted, message), use
    assert {extra for extra, _, _ in USES} == EXTRAS.keys()


@pytest.mark.parametrize(
    ("installer", "command"),
    [
        ("pip", ["/my env/python", "-m", "pip", "install"]),
        ("uv", ["uv", "pip", "install", "--python", "/my env/python"]),
    ],
)
def test_the_command_installs_the_extras_packages_where_surefoot_is(
    installer, command, tmp_path, monkeypatch
):
    (record := tmp_path / "surefoot-1.dist-info").mkdir()
    (record / "INSTALLER").write_text(f"{installer}\n")
    lines = [f"Requires-Dist: {each}; extra == '{x}'\n" for x in EXTRAS for each in EXTRAS[x]]
    (record / "METADATA").write_text("Name: surefoot\nRequires-Dist: numpy\n" + "".join(lines))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "executable", "/my env/python")
    for extra, packages in EXTRAS.items():
        assert shlex.split(missing_extra("It", "x", extra).split("; run: ")[1]) == [
            *command,
            *packages,
        ]


def test_a_clone_that_is_not_installed_is_told_to_install_itself(monkeypatch):
    def distribution(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "distribution", distribution)
    assert re.search(r'folder, run: .+ install -e "\.\[view\]"$', missing_extra("It", "x", "view"))


def test_the_manual_lists_every_extra():
    page = (TESTS.parent / "docs" / "installing.md").read_text()
    assert [extra for extra in EXTRAS if f"| `{extra}` |" not in page] == []
