"""Opening a video with FFmpeg: a file, a pipe, an address or a webcam."""

import os
import sys
from typing import Any

import av

from darkpy.errors import DarkpyError
from darkpy.pipeline.addresses import WEBCAM, Address

Container = av.container.InputContainer

# Makes FFmpeg follow an AVI file's index. Otherwise it counts frames, and is early after a damaged stretch.
BY_INDEX = {"fflags": "+sortdts"}
# FFmpeg would study a stream for up to five seconds before it gave a frame.
PROMPTLY = {"analyzeduration": "1000000", "fpsprobesize": "0"}
OVER_TCP = {"rtsp_flags": "prefer_tcp"}  # UDP loses packets, and firewalls drop it


class Unreachable(DarkpyError):
    """A stream cannot be opened now, but may be later."""


def open_video(source: str, timeouts: tuple[float, float]) -> Container:
    """`timeouts` are for an address: the seconds to connect, and those for each read."""
    if not isinstance(source, Address):
        # Without "file:", FFmpeg would take the start of a name such as "a:b.mp4" for a protocol.
        return _open(f"file:{source}", BY_INDEX if os.path.isfile(source) else {})
    if source.pipe:
        return _open(source.pipe, PROMPTLY)
    try:
        if source.startswith(WEBCAM):
            driver, device, options = _webcam(source)
            return _open(device, PROMPTLY | options, format=driver)
        scheme, colon, rest = source.secret.partition(":")
        options = PROMPTLY | (OVER_TCP if source.startswith("rtsp") else {})
        return _open(scheme.lower() + colon + rest, options, timeout=timeouts)
    except (av.FFmpegError, OSError) as error:
        # The original error is dropped, because it quotes the address with any password in it.
        reason = (
            f"it sent nothing for {timeouts[0]:.2g} s" if isinstance(error, av.ExitError) else error.strerror
        )
        kind = Unreachable if _may_pass(error, source) else DarkpyError
        raise kind(f"{source}: cannot be read as video: {reason}") from None


def _open(file: Any, options: dict[str, str], **more: Any) -> Container:
    container: Container = av.open(file, container_options=options, **more)
    return container


def _webcam(source: Address) -> tuple[str, str, dict[str, str]]:
    """This system's driver, its name for the device, and the options that it needs."""
    device = source.secret
    if sys.platform == "darwin":  # the driver's default rate is 29.97, which few cameras offer
        return "avfoundation", f"{device}:none", {"framerate": "30"}
    if sys.platform == "win32":  # DirectShow knows cameras only by name
        found = [each.name for each in av.enumerate_input_devices("dshow") if "video" in each.media_types]
        if not device.isdecimal() or int(device) >= len(found):
            raise Unreachable(f"{source}: no such webcam; there are {len(found)}, numbered from 0")
        return "dshow", f"video={found[int(device)]}", {}
    return "v4l2", f"/dev/video{device}" if device.isdecimal() else device, {}


def _may_pass(error: Exception, source: Address) -> bool:
    """A wrong password or format will not. An RTSP server says "not found" until its camera has connected."""
    if isinstance(error, av.HTTPNotFoundError):
        return source.startswith("rtsp")
    return isinstance(error, OSError | av.ExitError | av.EOFError | av.HTTPServerError)
