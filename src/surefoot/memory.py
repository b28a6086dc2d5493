"""Refuse work that would not fit in the host's memory, before it is allocated."""

import math
import sys
from contextlib import suppress
from pathlib import Path

from surefoot.errors import ArgumentError

_SURELY_FITS = 2**26  # bytes; asking the system takes longer than a small call


def require_memory(what: str, size: float) -> None:
    """Raise unless `size` bytes are free. The system may overcommit, and then kill the process."""
    if size > _SURELY_FITS and size > (free := free_memory()):
        raise ArgumentError(
            f"{what} would take {size / 2**30:,.2f} GiB of memory, and {free / 2**30:,.2f} GiB is "
            "free; ask for less at a time"
        )


def free_memory() -> float:
    """The bytes that are free, within the limits of this process and of its container or job."""
    import psutil  # slow to import

    free: float = psutil.virtual_memory().available
    if sys.platform != "win32":  # on Windows this needs performance counters, which may be off
        free += psutil.swap_memory().free
    if sys.platform == "linux":
        process = psutil.Process()
        used, (addresses, _) = process.memory_info(), process.rlimit(psutil.RLIMIT_AS)
        free = min(free, _cgroup_limit(Path("/")) - used.rss)
        if addresses != psutil.RLIM_INFINITY:
            free = min(free, addresses - used.vms)
    return max(free, 0)


def _cgroup_limit(root: Path) -> float:
    """The least memory limit, in bytes, of this process's cgroup and its ancestors, in v1 or v2."""
    least = math.inf
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, name = line.split(":", 2)
            group = Path(name.lstrip("/"))
            file = "memory.limit_in_bytes" if controller else "memory.max"
            for each in (group, *group.parents):
                with suppress(OSError, ValueError):  # there is no limit
                    limit = root / "sys/fs/cgroup" / controller / each / file
                    least = min(least, int(limit.read_text()))
    return least
