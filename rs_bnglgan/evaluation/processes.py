"""Runs jobs in processes of their own, passing on their progress, warnings and errors."""

import multiprocessing
import os
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from threading import Event
from typing import Any

from ..errors import RsganError, RsganWarning
from ..parallel import usable_cores
from ..progress import Progress

Work = Callable[[Progress], None]

_REPORT_SECONDS = 0.5


def run_jobs(jobs: Mapping[str, Work], at_once: int, progress: Progress) -> None:
    """Run every job. After a failure no more start, those under way finish, and then it is raised.

    One at a time they run in this process. Otherwise they must be picklable.
    """
    done = dict.fromkeys(jobs, 0.0)

    def report(name: str, fraction: float, activity: str) -> None:
        done[name] = fraction
        progress(sum(done.values()) / len(done), f"{activity} ({name})")

    if min(at_once, len(jobs)) > 1:
        _in_processes(jobs, min(at_once, len(jobs)), report)
        return
    for name, job in jobs.items():
        job(lambda fraction, activity: report(name, fraction, activity))  # noqa: B023
        done[name] = 1


def _in_processes(
    jobs: Mapping[str, Work], at_once: int, report: Callable[[str, float, str], None]
) -> None:
    """A thread watches each process. In a process pool, one that is killed would end them all."""
    threads, failures = max(1, usable_cores() // at_once), list[RsganError]()
    heard, stop = SimpleQueue[tuple[str, Any] | None](), Event()

    def watch(name: str) -> None:
        for message in () if failures else _messages(name, jobs[name], threads, stop):
            if isinstance(message, RsganError):
                failures.append(message)
            else:
                heard.put((name, message))

    pool = ThreadPoolExecutor(at_once)
    try:
        futures = [pool.submit(watch, name) for name in jobs]
        for future in futures:
            future.add_done_callback(lambda _: heard.put(None))
        for _ in futures:
            for name, message in iter(heard.get, None):
                if isinstance(message, RsganWarning):
                    warnings.warn(message, stacklevel=1)
                else:
                    report(name, *message)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        stop.set()
        pool.shutdown()
    for future in futures:
        future.result()
    if failures:
        raise failures[0]


def _messages(name: str, job: Work, threads: int, stop: Event) -> Iterator[object]:
    """Start a job's process, and give what it sends until it ends or is told to ``stop``."""
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork.
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_work, args=(job, theirs, threads))
    child.start()
    theirs.close()
    with suppress(EOFError):
        while not stop.is_set():
            if ours.poll(_REPORT_SECONDS):
                yield ours.recv()
        child.terminate()  # A training saves its checkpoint first.
    child.join()
    if child.exitcode:
        yield RsganError(
            f"The process of {name} ended with code {child.exitcode}. If memory ran out, give "
            "fewer --jobs. Add --resume to keep what is done."
        )


def _work(job: Work, pipe: Any, threads: int) -> None:
    # The parent hears Ctrl-C too, and answers it with one SIGTERM.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    warnings.showwarning = lambda message, *_, **__: pipe.send(RsganWarning(str(message)))
    last = 0.0

    def progress(fraction: float, activity: str) -> None:
        nonlocal last
        if fraction >= 1 or time.monotonic() - last >= _REPORT_SECONDS:
            last = time.monotonic()
            pipe.send((fraction, activity))

    os.environ["OMP_NUM_THREADS"] = str(threads)  # Read by torch, when the job imports it.
    with suppress(KeyboardInterrupt, BrokenPipeError):
        try:
            job(progress)
        except RsganError as error:
            pipe.send(error)
        return
    sys.exit(1)
