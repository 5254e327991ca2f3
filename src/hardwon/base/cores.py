"""Running a pure function over many jobs on the machine's other cores.

The helpers are new interpreters. A fork is unsafe in a server that has threads, and `multiprocessing` would run the
caller's script again in each of them.
"""

import gc
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from typing import IO, TypeVar

J = TypeVar("J")
R = TypeVar("R")


def in_parallel(work: Callable[[J], R], jobs: Sequence[J], most: int) -> Generator[R, None, None]:
    """Yield `work(job)` for each job in order. At most `most` helpers each work one job ahead of the caller.

    The function, the jobs and the results must be picklable. A job whose helper failed is done in this process, so
    its error is raised here.
    """
    cores = os.cpu_count() or 1
    count = min(most, len(jobs), cores if cores > 1 else 0)
    with ExitStack() as stack:
        helpers = [_start(stack, work, jobs[first::count]) for first in range(count)]
        for number, job in enumerate(jobs):
            done: list[R] = _next_result(helpers[number % count]) if helpers else []
            yield done[0] if done else work(job)


def _start(stack: ExitStack, work: Callable[[J], R], jobs: Sequence[J]) -> IO[bytes] | None:
    try:
        with tempfile.TemporaryFile() as orders:  # A pipe would make the caller wait for the helper to start.
            pickle.dump((work, jobs), orders)
            orders.seek(0)
            argv = [sys.executable, "-P", "-m", __name__]
            helper = subprocess.Popen(argv, stdin=orders, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    except OSError:
        return None
    stack.enter_context(helper)
    stack.callback(helper.kill)
    return helper.stdout


def _next_result(helper: IO[bytes] | None) -> list[R]:
    try:
        return [pickle.load(helper)] if helper else []
    except (EOFError, pickle.UnpicklingError):
        return []


def _help() -> None:
    gc.set_threshold(100_000)
    work, jobs = pickle.load(sys.stdin.buffer)
    for job in jobs:
        sys.stdout.buffer.write(pickle.dumps(work(job)))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _help()
