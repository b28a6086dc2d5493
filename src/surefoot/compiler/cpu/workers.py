"""Compile modules side by side. LLVM's Python binding has one lock, so that takes processes."""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from surefoot.compiler.codegen import passes
from surefoot.compiler.cpu.target import Module, Target
from surefoot.compiler.cpu.threads import available_cores

_WORTH_A_PROCESS = 600_000  # characters of LLVM text: several times as long as one takes to start


def compile_all(target: Target, modules: Sequence[Module]) -> Iterator[tuple[Module, bytes]]:
    """Each module with its object file, in any order. This process does what no worker has."""
    waiting = deque(sorted(modules, key=lambda module: -len(module.text)))
    cores = min(available_cores(), sum(len(module.text) for module in modules) // _WORTH_A_PROCESS)
    left = dict.fromkeys(modules)
    with ThreadPoolExecutor(max(1, cores - 1)) as pool:
        workers = [pool.submit(_delegate, target, waiting) for _ in range(cores - 1)]
        try:
            for module in _taken(waiting):
                del left[module]
                yield module, target.compile(module)
        finally:
            waiting.clear()  # after Ctrl-C, the workers take no more
    done = {module: code for worker in workers for module, code in worker.result().items()}
    for module in left:
        yield module, done.get(module) or target.compile(module)


def _taken(waiting: deque[Module]) -> Iterator[Module]:
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


def _delegate(target: Target, waiting: deque[Module]) -> dict[Module, bytes]:
    """Feed one worker. An application that embeds Python names itself as the interpreter."""
    done: dict[Module, bytes] = {}
    if not Path(sys.executable or "").name.lower().startswith("python"):
        return done
    command, pipe = [sys.executable, "-S", "-P", passes.__file__], subprocess.PIPE
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    with (
        suppress(OSError, EOFError, pickle.UnpicklingError),
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment
        ) as worker,
    ):
        assert worker.stdin and worker.stdout
        for module in _taken(waiting):
            pickle.dump((target.triple, target.cpu, target.features, *module), worker.stdin)
            worker.stdin.flush()
            done[module] = pickle.load(worker.stdout)
    return done
