"""`Run`: a training folder's checkpoint. `docs/files.md` describes the format."""

from __future__ import annotations

import hashlib
import json
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from surefoot.envs.registry import BUILT_IN, TaskName, make_task, name_of
from surefoot.envs.runner import Runner
from surefoot.envs.task import Task
from surefoot.errors import ArgumentError, FileError, SurefootWarning
from surefoot.files import VERSIONS, PathLike, as_path, write_file
from surefoot.learn.networks import Policy
from surefoot.learn.options import decode, encode, options_of
from surefoot.model.model import Model
from surefoot.model.terrain import Terrain

CHECKPOINT = "checkpoint.safetensors"
_FORMAT = "surefoot checkpoint"
_HEADER = ("task_name", "algo", "seed", "settings", "interface", "rounds_done", "history")
_BLANK = b"0" * 64  # stands in for the file's SHA-256 while that is computed
_MAX_HEADER_BYTES = 10**8  # safetensors' own limit


@dataclass
class Run:
    """A training's checkpoint: all that it takes to use its policy, and to go on training it.

    Attributes:
        task_name: A built-in task's short name, or where to import the task from.
        options: The task's options, by name.
        algo: "shac" or "ppo".
        seed: The training's seed.
        settings: All the trainer's settings, by name.
        interface: The task as it was trained: the names and shapes of the parts of its
            "observation", "privileged" values and "state", its "action_size", and "period" in s.
        rounds_done: How many rounds, of `horizon` actions in each world, have been trained on.
        history: The learning curve. Each point has the "samples" and "seconds" of training so far,
            and means per step, such as "reward".
        tensors: The state of the networks, the optimisers and the worlds, by name, on the CPU.
    """

    task_name: str
    options: dict[str, Any]
    algo: str
    seed: int
    settings: dict[str, Any]
    interface: dict[str, Any] = field(default_factory=dict)
    rounds_done: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    tensors: dict[str, Tensor] = field(default_factory=dict)

    @staticmethod
    def of(task: Task, algo: str, seed: int, settings: dict[str, Any]) -> Run:
        """Make a run that has not been trained yet.

        Args:
            task: The task, whose name and options are stored.
            algo: "shac" or "ppo".
            seed: The training's seed.
            settings: All the trainer's settings, by name.

        Returns:
            A run without an interface, a history or tensors.
        """
        return Run(name_of(task), options_of(task), algo, seed, json.loads(json.dumps(settings)))

    @staticmethod
    def finished(folder: PathLike) -> Run:
        """`load`, with a warning if the training has stopped short of its budget of samples.

        Args:
            folder: The folder that `train` wrote, or its checkpoint.

        Returns:
            The run, finished or not.
        """
        run = Run.load(folder)
        if (done := run.history[-1]["samples"] if run.history else 0) < run.settings["samples"]:
            warnings.warn(
                f"{folder} has been trained on only {done:,} of its {run.settings['samples']:,} "
                "samples; `surefoot train --resume` finishes it",
                SurefootWarning,
                stacklevel=3,
            )
        return run

    @property
    def task_class(self) -> str:
        """The name of the task's class, found without importing it."""
        return BUILT_IN.get(self.task_name, self.task_name).rpartition(":")[2]

    def task(self, moved: TaskName | None = None, changes: Mapping[str, Any] | None = None) -> Task:
        """Make the run's task again. This imports the module or file that the checkpoint names.

        Args:
            moved: Where to find the task instead, in any form that `train` takes. An instance keeps
                its own options.
            changes: Options by name, in place of the stored ones.

        Returns:
            The task, before `for_training` or `for_evaluation`.
        """
        stored = {} if isinstance(moved, Task) else self.options
        return make_task(moved or self.task_name, **{**stored, **(changes or {})})

    def require_fit(self, runner: Runner, *, to_train: bool = False) -> None:
        """Raise `ArgumentError` if the task's observation, action size or period has changed.

        Args:
            runner: The task as it is now, traced.
            to_train: Also compare the privileged values and the state, which resuming needs.
        """
        needed = ["observation", "action_size", "period"] + ["privileged", "state"] * to_train
        for name in needed:
            if (now := interface_of(runner)[name]) != (then := self.interface[name]):
                raise ArgumentError(
                    f"the task has changed since training: its {name} was {then}, and is now {now}"
                )

    def policy(self) -> Policy:
        """Make the trained policy, on the CPU, without exploration and with its weights frozen.

        Returns:
            A PyTorch module from raw observations, (..., observation size), to actions from −1 to
            1, (..., action size). Both are float32. One with a history or a recurrent state is run
            as `action, memory = policy.step(observation, memory)`, from `first_memory(batch)`.
        """
        prefix = "policy."
        own = {n.removeprefix(prefix): t for n, t in self.tensors.items() if n.startswith(prefix)}
        hidden = self.settings["policy_layers"]
        actions = len(own[f"layers.{2 * len(hidden)}.bias"])
        with torch.random.fork_rng([]):
            memory = {n: self.settings[n] for n in ("history", "recurrent") if n in self.settings}
            policy = Policy(len(own["normaliser.mean"]), hidden, actions, **memory)
        policy.load_state_dict(own)
        return policy.requires_grad_(False)

    def save(self, folder: Path) -> None:
        """Write the checkpoint atomically, as one file with the task's models and terrains.

        Args:
            folder: Where to write checkpoint.safetensors. It is made if need be.
        """
        header = {"format": _FORMAT, "version": VERSIONS["checkpoint"], "sha256": _BLANK.decode()}
        header |= {name: getattr(self, name) for name in _HEADER}
        options, models = dict(self.options), {}
        tensors = {name: each.detach().cpu().contiguous() for name, each in self.tensors.items()}
        for name in [name for name, value in options.items() if isinstance(value, Model)]:
            models[name], tables = options.pop(name).pack()
            tensors |= {f"model.{name}.{n}": torch.tensor(table) for n, table in tables.items()}
        for name, value in options.items():
            if isinstance(value, Terrain):
                tensors[f"terrain.{name}"] = torch.tensor(value.heights)
                options[name] = {"terrain_cell": value.cell}
            else:
                options[name] = encode(value)
        text = json.dumps(header | {"options": options, "models": models})
        content = safetensors.torch.save(tensors, {"header": text})
        checksum = hashlib.sha256(content).hexdigest().encode()
        write_file(folder / CHECKPOINT, "checkpoint", content.replace(_BLANK, checksum, 1))

    @staticmethod
    def load(folder: PathLike) -> Run:
        """Read a checkpoint, without importing its task. A missing or damaged one is a `FileError`.

        Args:
            folder: The folder that `train` wrote, or its checkpoint.

        Returns:
            The run.
        """
        path = as_path("folder", folder)
        path = path if path.is_file() else path / CHECKPOINT
        if not path.is_file():
            raise FileError(f"{path} does not exist; give the folder that `surefoot train` wrote")
        try:
            header, tensors = _read(path)
            options = {name: decode(each) for name, each in header["options"].items()}
            for name, each in header["options"].items():
                if isinstance(each, dict) and "terrain_cell" in each:
                    heights = tensors.pop(f"terrain.{name}").numpy()
                    options[name] = Terrain(heights, each["terrain_cell"])
            for name, packed in header["models"].items():
                keys = [key for key in tensors if key.startswith(f"model.{name}.")]
                tables = {key.split(".")[-1]: tensors.pop(key).numpy() for key in keys}
                options[name] = Model.unpack(packed, tables)
            run = Run(options=options, tensors=tensors, **{name: header[name] for name in _HEADER})
            run.policy()
        except OSError as error:
            raise FileError(f"cannot read {path}: {error}") from None
        except (
            safetensors.SafetensorError,
            LookupError,
            TypeError,
            ValueError,
            RuntimeError,
        ) as error:
            raise FileError(f"{path} is damaged, or is no checkpoint: {error!r:.200}") from None
        return run


def _read(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The header and tensors. The file is opened once, since a training may replace it."""
    with path.open("rb") as file:
        size = min(int.from_bytes(file.read(8), "little"), _MAX_HEADER_BYTES)
        header = json.loads(json.loads(file.read(size).decode())["__metadata__"]["header"])
        if header["format"] != _FORMAT:
            raise ValueError(f"its format is {header['format']!r}")
        if (version := header["version"]) > VERSIONS["checkpoint"]:
            raise FileError(f"{path} is of version {version}, and needs a newer Surefoot")
        file.seek(0)
        content = file.read()
    if version != 1 or "sha256" in header:
        blanked = content.replace(header["sha256"].encode(), _BLANK, 1)
        if hashlib.sha256(blanked).hexdigest() != header["sha256"]:
            raise FileError(f"{path} is damaged: it fails its checksum")
    return header, safetensors.torch.load(content)


def interface_of(runner: Runner) -> dict[str, Any]:
    """What `Run.interface` holds for this task."""
    traced = runner.traced
    layouts = {
        name: [[part, list(shape)] for part, shape in getattr(traced, name).shapes]
        for name in ("observation", "privileged", "state")
    }
    layouts["state"].pop()  # the remainder of q, which a stored world need not have
    return layouts | {"action_size": traced.action_size, "period": round(runner.period, 12)}
