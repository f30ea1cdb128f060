"""Runs jobs in processes of their own, passing on their progress, warnings and errors."""

import multiprocessing
import os
import signal
import sys
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

from ..errors import RsganError, RsganWarning
from ..parallel import usable_cores
from ..progress import Progress

Job = Callable[[Progress], None]

_REPORT_SECONDS = 0.5


def run_jobs(jobs: Mapping[str, Job], at_once: int, progress: Progress) -> None:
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
    jobs: Mapping[str, Job], at_once: int, report: Callable[[str, float, str], None]
) -> None:
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork.
    waiting, failures = list(jobs), list[RsganError]()
    running: dict[Any, tuple[str, BaseProcess]] = {}
    try:
        while running or (waiting and not failures):
            while waiting and not failures and len(running) < at_once:
                name, (ours, theirs) = waiting.pop(0), context.Pipe(duplex=False)
                threads = max(1, usable_cores() // at_once)
                child = context.Process(target=_work, args=(jobs[name], theirs, threads))
                child.start()
                theirs.close()
                running[ours] = name, child
            for pipe in wait(list(running)):
                name, process = running[pipe]
                match _receive(pipe):
                    case (fraction, activity):
                        report(name, fraction, activity)
                    case RsganWarning() as warning:
                        warnings.warn(warning, stacklevel=1)
                    case RsganError() as error:
                        failures.append(error)
                    case None:
                        process.join()
                        del running[pipe]
                        if process.exitcode:
                            failures.append(_died(name, process.exitcode))
    finally:
        for _, process in running.values():
            process.terminate()  # A training saves its checkpoint first.
        for _, process in running.values():
            process.join()
    if failures:
        raise failures[0]


def _receive(pipe: Any) -> Any:
    try:
        return pipe.recv()
    except EOFError:
        return None


def _died(name: str, code: int) -> RsganError:
    return RsganError(
        f"The process of {name} ended with code {code}. If memory ran out, give fewer --jobs. "
        "Add --resume to keep what is done."
    )


def _work(job: Job, pipe: Any, threads: int) -> None:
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
