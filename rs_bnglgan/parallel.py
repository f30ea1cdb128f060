"""How many cores this process may really use, and running jobs on them in bounded memory."""

import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from pathlib import Path, PurePosixPath

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """The cores in the process's affinity, or fewer under a container's or a job's CPU quota."""
    affinity = getattr(os, "sched_getaffinity", None)  # Python 3.12 has no process_cpu_count.
    return min([len(affinity(0)) if affinity else os.cpu_count() or 1, *_quotas()])


def in_order[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job], workers: int
) -> Generator[Result]:
    """Like ``Executor.map``, but it takes jobs only a little ahead of the results."""
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(copy_context().run, work, job))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _quotas() -> Iterator[int]:
    """The quota, in whole cores, of each control group around the process that has one."""
    with suppress(OSError, ValueError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            # Version 2 names no controller, and keeps both numbers in one file.
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            group = PurePosixPath(path.lstrip("/"))
            for each in (group, *group.parents):
                with suppress(OSError, ValueError):  # No such file, or "max".
                    texts = [(_GROUPS / controllers / each / name).read_text() for name in files]
                    quota, period = map(int, " ".join(texts).split())
                    if quota > 0:
                        yield math.ceil(quota / period)
