"""Tell what a path holds, and make the source that shows it."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from surefoot.errors import ArgumentError, FileError
from surefoot.files import USD_SUFFIXES, archive_kind, as_path
from surefoot.formats.loading import BUILT_IN_ROBOTS, load
from surefoot.model.model import Model
from surefoot.model.visuals import IMAGES
from surefoot.simulation.failures.failure import Failure
from surefoot.view.live_policy import LivePolicy
from surefoot.view.live_robot import LiveRobot
from surefoot.view.recordings import RecordedFailure, RecordedRun
from surefoot.view.source import Source
from surefoot.view.standing import with_standing_keyframe

_ZIP = b"PK\x03\x04"  # how an archive begins, whatever it is named
# The options that each kind of source takes. Only a robot's file takes those of `load` too.
_OPTIONS = {"robot": ["dt"], "model": ["dt"], "run": ["robot"], "policy": ["task"], "failure": []}


def open_source(name: str, options: Mapping[str, Any], loading: Mapping[str, Any]) -> Source:
    """`options` are those given of "dt", "robot" and "task", and `loading` those of `load`."""
    source = _open(name, options, loading)
    source.reopen = partial(open_source, name, options, loading)
    return source


def _open(name: str, options: Mapping[str, Any], loading: Mapping[str, Any]) -> Source:
    path = as_path("path", name)
    is_built_in = name in BUILT_IN_ROBOTS and not any(path.glob("*.safetensors"))
    kind = "robot" if is_built_in else _kind_of(path)
    if kind not in _OPTIONS:
        raise FileError(f"{path} holds a {kind}; give a robot, model, run, failure or training")
    unused = [option for option in options if option not in _OPTIONS[kind]]
    if kind != "robot" and "robot" not in options:
        unused += loading
    for option in unused:
        raise ArgumentError(f"{name} is a {kind}, for which {_flag(option)} has no meaning")
    if kind == "policy":
        return LivePolicy(path, options.get("task"))
    if kind == "failure":
        return RecordedFailure(Failure.load(path))
    if kind == "run":
        return RecordedRun(path, load(options["robot"], **loading) if "robot" in options else None)
    model = Model.load(path) if kind == "model" else load(name, **loading)
    if loading.get("floating") and loading.get("ground"):
        model = with_standing_keyframe(model)
    return LiveRobot(model, options.get("dt"), holds_motors="control" not in loading)


def _flag(option: str) -> str:
    return "--" + option.replace("package_paths", "package_path").replace("_", "-")


def _kind_of(path: Path) -> str:
    try:
        if path.suffix.lower() in (".html", ".htm") and not path.is_dir():
            raise FileError(f"{path} is a web page, which needs no viewer; open it in a browser")
        if path.suffix.lower() in (*IMAGES, ".mp4") and not path.is_dir():
            raise FileError(f"{path} is a picture or a film; give a robot, run or training")
        if path.is_dir() or path.suffix == ".safetensors":
            return "policy"
        if path.suffix == ".npz":
            return archive_kind(path)
        if path.is_file() and path.suffix.lower() not in USD_SUFFIXES:  # a USDZ is a zip too
            with path.open("rb") as file:
                if file.read(len(_ZIP)) == _ZIP:
                    return archive_kind(path)
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None
    return "robot"  # and `load` says what is wrong with it
