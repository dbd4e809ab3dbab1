"""A job on a Ray cluster. Ray places the frames, and runs again those of a worker that dies."""

import logging
import os
import pickle
import re
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from darkpy.errors import DarkpyError, explained, needs
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.job import Job, Outcome
from darkpy.pipeline.sources import read_named

with needs("ray"):
    import ray

IN_FLIGHT = 2  # frames per core: one is computed while the next is being sent
MOST_IN_FLIGHT = 1024  # each frame in flight needs a thread in this process


class ClusterError(Exception):
    """Unlike a DarkpyError from one frame, this ends the run."""


@contextmanager
def on_ray(address: str, job: Job[Any]) -> Iterator[tuple[Callable[[Frame], Outcome[Any]], int]]:
    """A stand-in for `job`, and how many threads should call it. Workers need no access to the files."""
    if address == "local":
        raise DarkpyError("--ray joins a running cluster; one machine's cores are all used without it")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address.startswith("ray://"):
        with needs("ray"):
            import_module("grpc")  # a bare `pip install ray` leaves out what the client needs
    try:
        if place := re.fullmatch(r"(?:ray://)?\[?(.+?)\]?:(\d+)", address):  # Ray would retry for minutes
            socket.create_connection((place[1], int(place[2])), timeout=10).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        raise DarkpyError(f"cannot join Ray at {address}: {_gist(error)}") from error
    try:
        # Inside a tuple, Ray passes the reference on as it is and does not fetch the weights for each frame.
        task, parcel = ray.remote(_work), (ray.put(pickle.dumps(job)),)

        def remotely(frame: Frame) -> Outcome[Any]:
            portable = _portable(frame, job.channels)
            try:
                outcome: Outcome[Any] | DarkpyError = ray.get(task.remote(parcel, portable))
            except (ray.exceptions.RayError, ConnectionError) as error:
                raise ClusterError(f"Ray failed on {frame.name}: {_gist(error)}") from error
            if isinstance(outcome, DarkpyError):
                raise outcome
            return outcome

        cores = int(ray.cluster_resources().get("CPU", 1))
        with redirect_stdout(sys.stderr):  # Ray prints its news of dead workers
            yield remotely, min(IN_FLIGHT * max(cores, 1), MOST_IN_FLIGHT)
    except ClusterError as error:
        raise DarkpyError(error) from error
    finally:
        ray.shutdown()


def _portable(frame: Frame, channels: int) -> Frame:
    """An image travels as its file's bytes. A video's frame or a TIFF's page travels as pixels."""
    with explained(frame.name):
        picture = Path(frame.name).read_bytes() if frame.number is None else frame.read(channels)
    return frame._replace(read=partial(read_named, frame.name, picture), yuv=None)


def _work(parcel: tuple[Any], frame: Frame) -> Outcome[Any] | DarkpyError:
    try:
        return _unpacked(parcel[0])(frame)
    except DarkpyError as error:
        return error


@lru_cache(maxsize=1)
def _unpacked(reference: Any) -> Job[Any]:
    """The job, which is unpickled only once in each worker process."""
    job: Job[Any] = pickle.loads(ray.get(reference))
    return job


def _gist(error: Exception) -> str:
    """The last line of one of Ray's long messages, which is where it gives the cause."""
    return (str(error).strip() or repr(error)).splitlines()[-1]
