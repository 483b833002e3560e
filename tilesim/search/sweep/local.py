"""Points run in child processes, on this computer or on a cluster's worker."""

from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tilesim.search.pool import Lost, Pool
from tilesim.search.sweep.point import Job, Outcome, answer, lost

Finished = Generator[tuple[int, Outcome], None, None]  # points by their number, as each ends


def run_in(
    pool: Pool, job: Job, timeout: float | None, load_only: bool = False, mirror: Path | None = None
) -> Outcome:
    try:
        return pool.call(partial(answer, job, load_only, mirror), timeout)
    except Lost as reason:
        return lost(str(reason))


class Runner(NamedTuple):
    run: Callable[[Mapping[int, Job], float | None], Finished]  # it takes the jobs, and a timeout for each
    width: int  # it runs so many at once


@contextmanager
def on_this_computer(workers: int) -> Iterator[Runner]:
    def run(jobs: Mapping[int, Job], timeout: float | None) -> Finished:
        numbers = {threads.submit(run_in, pool, job, timeout): number for number, job in jobs.items()}
        for future in as_completed(numbers):
            yield numbers[future], future.result()

    threads = ThreadPoolExecutor(workers)
    with closing(Pool()) as pool:
        try:
            yield Runner(run, workers)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
