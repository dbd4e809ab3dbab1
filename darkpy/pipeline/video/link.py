"""What is known of a stream from one connection to the next."""

from fractions import Fraction
from time import monotonic

from darkpy.pipeline.watch import Watch

LONGEST_SILENCE = 10  # seconds, after which a camera's connection is taken for dead and made again
LONGEST_WAIT = 60  # seconds that FFmpeg waits for a read, however great the patience
BACKLOG = 0.3  # seconds of frames that may queue up in each of several cameras, which come in bunches
INSTANT = 1e-5  # seconds


class Link:
    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self.live = False
        self.dialled = 0.0  # when the latest connection was begun
        self.frames = 0  # decoded so far
        self.heard = monotonic()  # when the last of them came
        self.time = 0.0  # and its Unix time
        self.opening: int | None = None  # a checksum of the first packet, by which a replay is recognised

    @property
    def patience_left(self) -> float:
        return self.heard + self.watch.patience - monotonic()

    @property
    def timeouts(self) -> tuple[float, float]:
        """For connecting, and then for each read."""
        return max(1, min(self.patience_left, 2 * LONGEST_SILENCE)), min(self.watch.patience, LONGEST_WAIT)

    @property
    def silence(self) -> float:
        """How long a camera may send nothing. The other half of the patience is for connecting again."""
        return min(self.watch.patience / 2, LONGEST_SILENCE)

    @property
    def backlog(self) -> float:
        return BACKLOG if self.watch.streams > 1 else 0

    def unix_time(self, arrived: float, step: float | None, slack: float) -> Fraction:
        """The time of a camera's frame, which by its own clock is `step` seconds after the last.

        That clock spaces frames more evenly than the network does, but it drifts. So it is followed only
        while it stays within `slack` seconds before the frame's arrival.
        """
        claimed = arrived if step is None else min(max(self.time + step, arrived - slack), arrived)
        self.time = max(claimed, self.time + INSTANT)
        return Fraction(self.time)
