"""The threads that run steps: the caller, and helpers that sleep whenever there is nothing to help with."""

import ctypes
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from darkpy.paths.fused.kernels.base import LINE, round_up
from darkpy.paths.fused.runtime import memory, scheduler
from darkpy.paths.fused.runtime.compiler import Code
from darkpy.paths.fused.runtime.scheduler import LEADING, QUEUES, SCRATCH, SETTINGS, THREADS, YIELD

INTEGER = ctypes.c_int64


def _sched_yield() -> int:
    """The address of a function that offers the core to another thread.

    macOS's own sched_yield can keep a thread off its core for 10 ms. Its thread_switch does so for 1 ms, with
    the arguments that the scheduler passes and that the other two functions ignore.
    """
    choices = {"win32": ("kernel32", "SwitchToThread"), "darwin": (None, "thread_switch")}
    library, name = choices.get(sys.platform, (None, "sched_yield"))
    function = ctypes.CDLL(library)[name]
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class Helper(threading.Thread):
    """Sleeps until it is woken, runs `work`, and sleeps again."""

    def __init__(self, work: Callable[[], None], needs: object) -> None:
        super().__init__(name="darkpy helper", daemon=True)
        self.work, self.wanted = work, True
        self.needs = needs  # keeps alive what `work` uses; never the team, or that could not be collected
        self.wakeup = threading.Lock()  # released to wake the thread, which is much quicker than an Event
        self.wakeup.acquire()

    def run(self) -> None:
        while self.wakeup.acquire() and self.wanted:
            self.work()

    def wake(self) -> None:
        if self.wakeup.locked():
            self.wakeup.release()

    def dismiss(self) -> None:
        """The garbage collector calls this, perhaps under a lock that the thread needs, so it never waits."""
        self.wanted = False
        self.wake()


class Team:
    """Runs one list of steps at a time."""

    def __init__(self, code: Code, threads: int, scratch: int) -> None:
        room = round_up(scratch, 2 * LINE)
        self.scratch = memory.zeros(threads * room)
        control = memory.zeros(2 * (QUEUES + threads) * scheduler.CONTROL_COLUMNS).view(np.int64)
        control = control.reshape(-1, scheduler.CONTROL_COLUMNS)
        control[SETTINGS, [THREADS, YIELD]] = threads, _sched_yield()
        control[QUEUES:, SCRATCH] = self.scratch.ctypes.data + 4 * room * np.arange(threads)
        self.settings, self.control = control[SETTINGS], control.ctypes.data
        self.code, self.lead = code, ctypes.CFUNCTYPE(None, INTEGER, INTEGER, INTEGER)(code.lead)

        assist = ctypes.CFUNCTYPE(None, INTEGER, INTEGER)(code.help)
        self.helpers: list[Helper] = []
        with suppress(RuntimeError):  # the system has no more threads, so the others will steal that work
            for queue in range(1, threads):
                helper = Helper(partial(assist, self.control, queue), (code, control))
                helper.start()
                self.helpers.append(helper)
                weakref.finalize(self, helper.dismiss)

    def run(self, steps: int, count: int) -> None:
        """Run `count` rows of a step table, from the address `steps`."""
        try:
            self.settings[LEADING] = 1
            for helper in self.helpers:
                helper.wake()
            self.lead(self.control, steps, count)
        finally:  # or, after a Ctrl-C, the helpers would spin for ever
            self.settings[LEADING] = 0
