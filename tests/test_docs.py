"""The code in the manual runs.

A page's Python blocks run as one program. Its shell commands are all parsed, and run too unless
they install something, need a GPU or a file of the reader's, or serve until they are stopped.
"""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import surefoot as sf
from surefoot.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = {
    p.name: p.read_text("utf-8") for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
READERS_FILES = {"g1/scene_mjx.xml", "clip=dance.csv", "solo12.urdf"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").replace("&&", "\n").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def check(words):
    """Raise unless the program would take these arguments."""
    match words:
        case ["surefoot", name, *arguments]:
            typer.main.get_command(app).commands[name].make_context(name, arguments)
        case ["torchrun", *arguments]:
            from torch.distributed.run import parse_args

            launch = parse_args(arguments)
            check([launch.training_script, *launch.training_script_args])
        case ["make", target]:
            subprocess.run(["make", "--dry-run", target], cwd=ROOT, check=True, capture_output=True)
        case ["pip", "install" | "wheel", *arguments]:
            for extras in re.findall(r"\[(.*?)\]", " ".join(arguments)):
                assert set(extras.split(",")) <= set(EXTRAS)
        case _:
            raise AssertionError(f"no check knows the command {shlex.join(words)}")


def shortened(words):
    """The arguments with which a command runs here, or None if it does not."""
    program, name, *arguments = words
    # The task's own robot stands in for one of Menagerie's.
    arguments = shlex.split(re.sub(r"--robot \S+\.xml", "", shlex.join(arguments)))
    serves = name == "view" and not {"--html", "--usd"} & set(arguments)
    if program != "surefoot" or serves or {"cuda", *READERS_FILES} & set(arguments):
        return None
    if name == "selfcheck":  # tests/cli runs it
        return None
    if name == "train":
        arguments += ["--samples", "1", "--worlds", "16"]
    if name == "eval":
        arguments += ["--episodes", "3"] + ["--option", "episode_steps=5"] * ("--video" in words)
    if "--html" in arguments:
        arguments += ["--seconds", "0.2"]
    return [name, *arguments]


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_blocks_are_of_languages_that_are_tested(page):
    """A `py` block needs a GPU, so it is only compiled. The site's build typesets `math`."""
    languages = re.findall(r"^ *```(.*)", PAGES[page], re.M)[::2]
    assert set(languages) <= {"python", "py", "sh", "math"}
    for block in blocks(page, "py"):
        assert 'device="cuda"' in block
        compile(block, page, "exec")


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_a_pages_code_runs(page, tmp_path):
    command = [sys.executable, "-W", "error::UserWarning", "-c", "\n".join(blocks(page, "python"))]
    subprocess.run(command, cwd=tmp_path, check=True)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_a_pages_commands_parse(page):
    for words in commands(page):
        check(words)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("surefoot train ant --output runs", "No such option"),
        ("surefoot run quadruped --worlds many", "valid int"),
        ("torchrun --standalone -m surefoot fly", "fly"),
        ("make nothing", "non-zero exit"),
        ("pip install .[train,typo]", "typo"),
        ("ls -l", "no check knows"),
    ],
)
def test_a_wrong_command_does_not_parse(line, message):
    with pytest.raises(Exception, match=message):
        check(shlex.split(line))


@pytest.mark.slow
@pytest.mark.filterwarnings("default::surefoot.SurefootWarning")  # of what MuJoCo lacks
@pytest.mark.parametrize("page", [page for page in PAGES if any(map(shortened, commands(page)))])
def test_a_pages_commands_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "src/surefoot/formats/robots/quadruped.urdf", "my_robot.urdf")
    Path("scout.py").write_text("\n".join(blocks("rover.md", "python")[:3]), "utf-8")
    if page == "viewer.md":  # it starts from the README's policy
        surefoot(shortened(["surefoot", "train", "quadruped", "--out", "runs/walk"]))
    for arguments in filter(None, map(shortened, commands(page))):
        surefoot(arguments)


def surefoot(arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, f"{shlex.join(arguments)}\n{result.output}"


def test_the_manual_names_every_parameter_and_flag():
    manual = "".join(PAGES.values())
    names = [*sf.PARAMETERS, *(flag.name for flag in sf.Status), *sf.ops.__all__]
    assert [name for name in names if f"`{name}`" not in manual] == []
