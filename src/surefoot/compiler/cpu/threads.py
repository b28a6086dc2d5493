"""Worker threads, started on first use and shared by all kernels."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

MAX_THREADS = 1024


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="surefoot")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of the threads


def run_together(
    work: Callable[[], None], stop: Callable[[], None], threads: int, long: bool
) -> None:
    """Call `work` on `threads` threads at once, and wait for all. Ctrl-C calls `stop`.

    Python notices signals only between native calls, so for `long` work this thread just waits.
    """
    if threads == 1 and not long:
        work()
        return
    helpers = []
    try:
        for _ in range(threads if long else threads - 1):
            helpers.append(_pool().submit(work))
        if not long:
            work()
        while wait(helpers, timeout=0.1).not_done:  # not every system can interrupt a plain wait
            pass
    except BaseException:
        stop()
        raise
    for helper in helpers:
        helper.result()
