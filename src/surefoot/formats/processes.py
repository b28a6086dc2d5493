"""Hold a library that runs in a process of its own to limits of time and memory."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread

import psutil

# On Windows, a virtual environment's Python only starts the real one, which no limit would reach.
_PYTHON: str = vars(sys)["_base_executable"] if sys.platform == "win32" else sys.executable


def script_command(script: Path) -> list[str]:
    """Run a script with no site packages. It sets its own `sys.path`."""
    return [_PYTHON, "-PS", "-Xutf8", str(script)]


@contextmanager
def limit_process(process: psutil.Process, seconds: float, memory: int) -> Iterator[None]:
    """Kill it after `seconds` of processor time, at `memory` bytes, or when the block ends."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            while process.memory_info().rss < memory and process.cpu_times().user < seconds:
                time.sleep(0.02)
            process.kill()

    Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
