"""`train`: the loop round a trainer, with its checkpoints and logs."""

import dataclasses
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch

from surefoot import checks
from surefoot.compiler import Device
from surefoot.compiler.cpu.threads import available_cores
from surefoot.envs.adapters.torch_env import TorchEnv
from surefoot.envs.importing import refuse_while_importing
from surefoot.envs.registry import TaskName, find_task, make_task
from surefoot.envs.runner import Worlds
from surefoot.envs.task import Task
from surefoot.errors import ArgumentError, FileError, SurefootError, SurefootWarning, WorldError
from surefoot.files import PathLike, as_path
from surefoot.learn.curve import Curve
from surefoot.learn.folder import lock_folder
from surefoot.learn.learner import Experience, Learner
from surefoot.learn.options import comparable, options_of
from surefoot.learn.ppo import Ppo
from surefoot.learn.ranks import Ranks
from surefoot.learn.run import CHECKPOINT, Run, interface_of
from surefoot.learn.shac import Shac

ALGORITHMS: dict[str, type[Learner]] = {"shac": Shac, "ppo": Ppo}


def train(
    task: TaskName,
    out: PathLike,
    *,
    algo: str | None = None,
    seed: int | None = None,
    options: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
    device: str | Device = "cpu",
    threads: int | None = None,
    on_progress: Callable[[Run, Task], object] | None = None,
) -> Run:
    """Train a policy, and keep its checkpoint, logs and learning curve in a folder.

    Args:
        task: A short name, an id, "module:Class", "file.py:Class", a class or an instance.
        out: The folder, which is made if need be. It is refused while another training is using
            it, or if it holds a checkpoint and `resume` is false.
        algo: "shac" or "ppo"; by default the task's `trainer`.
        seed: Seeds the weights, the episodes and the exploration; by default 0.
        options: The task's options, by name.
        settings: The trainer's settings by name, such as "samples" and "worlds". They replace its
            defaults and those of the task's `training`.
        resume: Go on from the folder's checkpoint, if it has one. What is given must agree with
            it, and what is left out comes from it.
        device: Where to simulate and train: "cpu", "cuda" or "cuda:N".
        threads: The number of the simulation's threads; by default this process's share of the
            cores.
        on_progress: Called with the run and the task, on rank 0 only: at the start, and at each
            new point of the learning curve.

    Returns:
        The finished run, as its checkpoint holds it.
    """
    refuse_while_importing("train")
    folder = as_path("out", out)
    with Ranks.joined(str(device)) as ranks, ExitStack() as stack:
        _on_first(ranks, lambda: stack.enter_context(lock_folder(folder)))
        request = task, algo, seed, dict(options or {}), dict(settings or {})
        run: Run = _on_first(ranks, lambda: _open_run(folder, resume, *request))
        made = run.task(task)
        place = device if isinstance(device, Device) else ranks.device
        learner = _make_learner(run, made, ranks, place, threads)
        # With more threads, weights would depend on the number of cores, and idle ones would spin.
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        _training_loop(run, learner, folder, lambda: on_progress and on_progress(run, made))
    return run


def _on_first(ranks: Ranks, work: Callable[[], Any]) -> Any:
    """Run `work` on rank 0, and give every rank its result or its error."""
    try:
        result = work() if ranks.is_first else None
    except SurefootError as error:
        result = error
    if isinstance(result := ranks.gather(result)[0], SurefootError):
        raise result
    return result


def _open_run(
    folder: Path,
    resume: bool,
    task: TaskName,
    algo: str | None,
    seed: int | None,
    options: dict[str, Any],
    settings: dict[str, Any],
) -> Run:
    stored = None
    if (folder / CHECKPOINT).exists():
        if not resume:
            raise FileError(f"{folder} holds a run already; use --resume, or another folder")
        stored = Run.load(folder)
        algo, seed = algo or stored.algo, stored.seed if seed is None else seed
        asked = (type(task) if isinstance(task, Task) else find_task(task)).__qualname__
        if asked != stored.task_class:
            raise ArgumentError(f"{folder} holds another task: {stored.task_class}, not {asked}")
        options = options if isinstance(task, Task) else stored.options | options
        settings = stored.settings | settings
    try:
        made = make_task(task, **options)
    except ArgumentError as error:
        if not stored:
            raise
        raise ArgumentError(f"the options given do not fit the run in {folder}: {error}") from None
    for name in made.training:
        checks.one_of(f"trainer in {type(made).__name__}.training", name, ALGORITHMS)
    algo = checks.one_of("algo", algo or made.trainer, ALGORITHMS)
    if stored and algo != stored.algo:
        raise ArgumentError(f"{folder} was trained with {stored.algo}, and not with {algo}")
    chosen = ALGORITHMS[algo].settings_type.of({**made.training.get(algo, {}), **settings})
    seed = checks.whole("seed", 0 if seed is None else seed, 0)
    run = Run.of(made, algo, seed, dataclasses.asdict(chosen))
    if stored:
        # Options that the task has gained since the checkpoint count as having had their defaults.
        if run.options.keys() - stored.options.keys():
            stored.options = options_of(stored.task(type(made))) | stored.options
        _require_same(folder, stored, run)
        return dataclasses.replace(stored, task_name=run.task_name)  # its file may have moved
    return run


def _require_same(folder: Path, stored: Run, asked: Run) -> None:
    before, now = (
        comparable({"seed": run.seed, **run.options, **run.settings}) for run in (stored, asked)
    )
    for name, value in before.items():
        if now.get(name) != value:
            raise ArgumentError(
                f"{folder} cannot resume with another {name}: it has {value}, not {now.get(name)}"
            )


def _make_learner(
    run: Run, task: Task, ranks: Ranks, device: str | Device, threads: int | None
) -> Learner:
    algorithm = ALGORITHMS[run.algo]
    settings = algorithm.settings_type.of(run.settings)
    own = ranks.share_of(settings.worlds)
    threads = max(1, available_cores() // ranks.on_this_machine) if threads is None else threads
    trained = task.for_training()
    env = TorchEnv(
        trained, len(own), first_world=own.start, soft=True, device=device, threads=threads
    )
    learner = algorithm(env, settings, run.seed, ranks)
    if run.tensors:
        run.require_fit(env.runner, to_train=True)
        learner.load_tensors(run.tensors)
        rows = slice(own.start, own.stop)
        env.restore({n: run.tensors[f"worlds.{n}"][rows].numpy() for n in Worlds._fields})
        if learner.policy.memory_size:
            learner.memory.copy_(run.tensors["worlds.memory"][rows])
    else:
        run.interface = interface_of(env.runner)
        env.set_progress(0.0)
        env.reset(run.seed)
    return learner


def _training_loop(run: Run, learner: Learner, folder: Path, show: Callable[[], object]) -> None:
    settings, ranks = learner.settings, learner.ranks
    began = time.perf_counter() - (run.history[-1]["seconds"] if run.history else 0)
    _save(run, learner, folder)
    has_warned = False
    with Curve(learner, run.history, folder) as curve:
        if ranks.is_first:
            show()
        for number in range(run.rounds_done, settings.rounds):
            learner.begin_round(number)
            curve.add(experience := learner.train_round(number))
            has_warned = _report_failures(experience, number, has_warned)
            run.rounds_done = number + 1
            is_checkpoint = run.rounds_done % settings.checkpoint_every == 0
            is_checkpoint |= run.rounds_done == settings.rounds
            if is_checkpoint or curve.is_due(run.rounds_done):
                curve.log_point(run.rounds_done, time.perf_counter() - began)
                if ranks.is_first:
                    show()
            if is_checkpoint:
                _save(run, learner, folder)


def _report_failures(experience: Experience, number: int, has_warned: bool) -> bool:
    """A few flagged worlds are worth one warning. If most are flagged, nothing can be learned."""
    if not (failures := experience.failures):
        return has_warned
    samples = experience.reward.numel()
    text = f"{len(failures)} of {samples} steps of round {number} were flagged: {failures[0]}"
    if 2 * len(failures) > samples:
        raise WorldError(f"training has stopped: {text}")
    if not has_warned:
        warnings.warn(f"{text}; the log's train/flagged counts any more", SurefootWarning, 4)
    return True


def _save(run: Run, learner: Learner, folder: Path) -> None:
    """Worlds are stored by their global number, so any number of ranks can go on from here."""
    own = learner.env.snapshot()
    if learner.policy.memory_size:
        own["memory"] = learner.memory.cpu().numpy()
    shares = learner.ranks.gather(own)
    run.tensors = {name: tensor.to("cpu", copy=True) for name, tensor in learner.tensors().items()}
    for name in own:
        rows = np.concatenate([share[name] for share in shares])
        run.tensors[f"worlds.{name}"] = torch.from_numpy(rows)
    _on_first(learner.ranks, lambda: run.save(folder))
