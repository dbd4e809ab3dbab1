"""A stream's frames across outages. A camera that is lost is tried again until the patience runs out."""

import logging
from collections.abc import Iterator
from time import monotonic, strftime

from darkpy.errors import DarkpyError
from darkpy.pipeline.addresses import Address
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.listing import is_recording
from darkpy.pipeline.video.link import Link
from darkpy.pipeline.video.opening import Unreachable
from darkpy.pipeline.video.reading import read_video
from darkpy.pipeline.watch import Watch

log = logging.getLogger("darkpy")
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 4  # seconds between tries; each is twice the last


def read_stream(source: Address, every: int, watch: Watch) -> Iterator[Frame]:
    link, lost_since, pause = Link(watch), None, FIRST_PAUSE
    awaited = watch.waits_for_first and not is_recording(source)
    watch.unheard[source] = None
    while True:
        try:
            for frame in read_video(source, every, link):
                watch.unheard.pop(source, None)
                if lost_since is not None:
                    log.warning("%s %s: back after %.0f s", _now(), source, monotonic() - lost_since)
                    lost_since, pause = None, FIRST_PAUSE
                yield frame
            return
        except DarkpyError as error:
            if isinstance(error, Unreachable):
                link.opening = None  # after an outage, the same first picture is no sign of a replay
            retried = link.live or (awaited and isinstance(error, Unreachable))
            if retried and lost_since is None:
                log.warning("%s %s; lost, trying again", _now(), error)
                lost_since = link.heard
            if not retried or link.patience_left <= 0:
                watch.unheard.pop(source, None)
                raise DarkpyError(f"{error}" + f"; given up after {watch.patience:g} s" * retried) from None
        watch.stopped.wait(min(pause, link.patience_left))
        watch.check()
        pause = min(2 * pause, LONGEST_PAUSE)


def _now() -> str:
    return strftime("%Y-%m-%d %H:%M:%S")
