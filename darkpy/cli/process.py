"""Settings of the whole process. The command owns its process and may change them; the library may not."""

import ctypes
import errno
import io
import os
import signal
import sys
import warnings
from typing import Any

from PIL import Image

from darkpy import limits

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3  # from <malloc.h>
PR_SET_THP_DISABLE = 41  # from <linux/prctl.h>


def keep_freed_memory() -> None:
    """Make glibc keep large freed blocks for reuse.

    By default it returns them to the system, so each pass and each decoded picture pays for new page faults.
    """
    _call_linux("mallopt", M_MMAP_THRESHOLD, 32 << 20)  # smaller blocks come from the heap
    _call_linux("mallopt", M_TRIM_THRESHOLD, 64 << 20)  # the heap shrinks only when this much of it is free


def keep_freed_photos() -> None:
    """The same for blocks as large as a phone's photo. This slows loading a model, so it comes afterwards."""
    _call_linux("mallopt", M_MMAP_THRESHOLD, 64 << 20)  # older versions of glibc refuse so much
    _call_linux("mallopt", M_TOP_PAD, 64 << 20)  # a thread then keeps its spare heap, which is of this size


def disable_huge_pages() -> None:
    """Use ordinary memory pages, which suits a process that runs the network only once.

    A virtual machine may have to ask its host for each huge page, which can take as long as the whole run.
    """
    _call_linux("prctl", PR_SET_THP_DISABLE, 1, 0, 0, 0)


def allow_large_pictures() -> None:
    """Raise Pillow's limit on pixels to darkpy's own."""
    Image.MAX_IMAGE_PIXELS = limits.PIXELS.most // 2  # Pillow warns above this, and refuses above twice this
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)


class WindowsPipe(io.FileIO):
    """Windows calls a write to a closed pipe an invalid argument. This raises what other systems do."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
            if sys.is_finalizing():  # Python tries the unwritten output once more, and would print the error
                return len(data)
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error


def report_closed_pipes() -> None:
    """Make a write to a closed stdout a BrokenPipeError on Windows too, so that the run ends quietly."""
    if sys.platform == "win32" and sys.stdout is sys.__stdout__ and not sys.stdout.isatty():
        pipe = WindowsPipe(sys.stdout.fileno(), "w", closefd=False)
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(pipe))


def unwind_on_sigterm() -> None:
    """Make SIGTERM close the outputs and remove the drafts, as Ctrl-C does. A second one kills at once."""

    def leave(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        sys.exit(128 + number)

    signal.signal(signal.SIGTERM, leave)


def _call_linux(name: str, *arguments: int) -> None:
    """Call a function of the C library, if this is Linux and its C library has one of that name."""
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*map(ctypes.c_long, arguments))
