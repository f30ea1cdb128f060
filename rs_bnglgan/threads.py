"""Runs jobs side by side and gives their results in order, in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context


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
