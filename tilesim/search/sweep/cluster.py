"""Runs points on dask.distributed, sending each worker the files that they read."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from tilesim.search.pool import Pool
from tilesim.search.sweep.local import Finished, Runner, run_in
from tilesim.search.sweep.point import Job, Outcome, lost
from tilesim.search.sweep.shipping import Parcel, Shipment, release, run_shipped
from tilesim.search.sweep.sources import Digests, Disk, build
from tilesim.spec.diagnostics import Location, invalid

CONNECT_SECONDS = 10

_WHERE = Location("--scheduler")


@contextmanager
def on_cluster(address: str) -> Iterator[Runner]:
    with _connected(address) as client, closing(Pool()) as here:
        yield Runner(_Dispatcher(client, here).run, max(1, sum(client.nthreads().values())))
        with suppress(OSError):
            client.run(release, on_error="ignore")


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise invalid("scheduler", "this needs Dask: pip install 'tilesim[cluster]'", _WHERE) from None
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise invalid("scheduler", f"cannot reach {address}: {error}", _WHERE) from None
    with closing(client):
        if not client.nthreads():
            logging.getLogger(__name__).warning("%s has no workers yet; waiting for one", address)
        yield client


class _Dispatcher:
    """Loading every point here to learn its files would leave the cluster waiting for this computer.

    So only the first is loaded, and after it any point that missed a file on its worker.
    """

    def __init__(self, client: Any, here: Pool) -> None:
        from distributed import as_completed

        self._client, self._here = client, here
        self._timeout: float | None = None
        self._usual: tuple[Parcel, ...] = ()  # the files that the first point read
        self._contents: dict[Parcel, Any] = {}  # each file that the cluster holds, and its future
        self._running: dict[Any, tuple[int, Job, bool]] = {}
        self._ended: Any = as_completed(loop=client.loop)  # type: ignore[no-untyped-call]

    def run(self, jobs: Mapping[int, Job], timeout: float | None) -> Finished:
        self._timeout = timeout
        self._usual = self._usual or self._upload(self._load(next(iter(jobs.values()))).files)
        for number, job in jobs.items():
            self._submit(number, job, self._usual, loaded=False)
        disk = Disk()
        for future in self._ended:
            number, job, loaded = self._running.pop(future)
            outcome = self._collect(future)
            strange = disk.changed(outcome.files)
            if not (strange or outcome.lacks_something):
                yield number, outcome
            elif loaded:
                differs = f"the worker's {strange[0]} is not the file here" if strange else None
                yield number, lost(differs or f"on the worker, {outcome.errors[0]['message']}")
            elif (local := self._load(job)).status != "ok":
                yield number, local
            else:
                disk = Disk()
                self._submit(number, job, self._upload(local.files), loaded=True)

    def _load(self, job: Job) -> Outcome:
        return run_in(self._here, job, self._timeout, load_only=True)

    def _upload(self, files: Digests) -> tuple[Parcel, ...]:
        parcels = []
        for path in (Path(name) for name, digest in files.items() if digest):
            with suppress(OSError), warnings.catch_warnings():  # the worker will report a file that has gone
                content = path.read_bytes()
                parcel = Parcel(str(path), str(path.resolve()), sha256(content).hexdigest())
                if parcel not in self._contents:
                    # As a task, which the scheduler can run again; scattered data dies with its worker.
                    warnings.filterwarnings("ignore", "Sending large graph")
                    key = f"tilesim-file-{parcel.digest}"
                    self._contents[parcel] = self._client.submit(bytes, content, key=key)
                parcels.append(parcel)
        return tuple(parcels)

    def _submit(self, number: int, job: Job, parcels: tuple[Parcel, ...], loaded: bool) -> None:
        contents = [self._contents[parcel] for parcel in parcels]
        shipment = Shipment(build(), parcels)
        future = self._client.submit(run_shipped, job, self._timeout, shipment, contents, pure=False)
        self._running[future] = number, job, loaded
        self._ended.add(future)

    def _collect(self, future: Any) -> Outcome:
        try:
            outcome: Outcome = future.result()
        except CancelledError as error:
            message = f"the scheduler dropped the sweep ({error}); run it again to go on from here"
            raise invalid("scheduler", " ".join(message.split()), _WHERE) from None
        except Exception as error:
            return lost(f"the cluster could not run it: {type(error).__name__}: {error}")
        return outcome
