"""The threads that run steps: the caller, and helpers that sleep whenever there is nothing to help with."""

import ctypes
import os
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
from darkpy.paths.fused.runtime.scheduler import LEADING, SCRATCH, SEATS, SETTINGS, THREADS, YIELD

WORD = ctypes.c_int64


def _sched_yield() -> int:
    library, name = ("kernel32", "SwitchToThread") if sys.platform == "win32" else (None, "sched_yield")
    function = ctypes.CDLL(library)[name]
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class Helper(threading.Thread):
    def __init__(self, work: Callable[[], None], needs: object) -> None:
        super().__init__(name="darkpy helper", daemon=True)
        self.work, self.bell, self.wanted, self.process = work, threading.Lock(), True, os.getpid()
        self.needs = needs  # the memory that its work uses, but not the team, which must be able to die
        self.bell.acquire()

    def run(self) -> None:
        while self.bell.acquire() and self.wanted:
            self.work()

    def wake(self) -> None:
        if self.bell.locked():
            self.bell.release()

    def dismiss(self) -> None:
        self.wanted = False
        self.wake()
        if self.process == os.getpid() and self is not threading.current_thread():
            self.join()


class Team:
    """Runs one list of steps at a time."""

    def __init__(self, code: Code, threads: int, scratch: int) -> None:
        room = round_up(scratch, 2 * LINE)
        self.scratch = memory.zeros(threads * room)
        board = memory.zeros(2 * (SEATS + threads) * scheduler.BOARD_WORDS).view(np.int64)
        board = board.reshape(-1, scheduler.BOARD_WORDS)
        board[SETTINGS, [THREADS, YIELD]] = threads, _sched_yield()
        board[SEATS:, SCRATCH] = self.scratch.ctypes.data + 4 * room * np.arange(threads)
        self.settings, self.board = board[SETTINGS], board.ctypes.data
        self.code, self.lead = code, ctypes.CFUNCTYPE(None, WORD, WORD, WORD)(code.address("lead"))

        assist = ctypes.CFUNCTYPE(None, WORD, WORD)(code.address("help"))
        self.helpers: list[Helper] = []
        with suppress(RuntimeError):  # the system has no more threads, and the others will cover those seats
            for seat in range(1, threads):
                helper = Helper(partial(assist, self.board, seat), (code, board))
                helper.start()
                self.helpers.append(helper)
                # Not at exit, when a daemon thread's endless passes would keep the helper from ever leaving.
                weakref.finalize(self, helper.dismiss).atexit = False

    def run(self, steps: int, count: int) -> None:
        """Run `count` rows of a step table, from the address `steps`."""
        try:
            self.settings[LEADING] = 1
            for helper in self.helpers:
                helper.wake()
            self.lead(self.board, steps, count)
        finally:  # or, after a Ctrl-C, the helpers would spin for ever
            self.settings[LEADING] = 0
