"""The addresses of streams, in a form that cannot show their secrets by accident."""

import os
import re
from collections.abc import Iterable
from typing import BinaryIO, Self

from darkpy.redaction import looks_like_address, redacted

WEBCAM, PIPE = "webcam://", "pipe://stdin"  # so that these have names like other streams'
ALWAYS_LIVE = ("rtsp", "rtp", "udp", "srt", WEBCAM)  # their senders keep to the clock, even with a recording


class Address(str):
    """As a string, this is only what may be shown. The code that connects asks for `secret`."""

    secret: str
    pipe: BinaryIO | None = None  # the bytes of a video that is piped in

    def __str__(self) -> Self:
        return self  # click calls str() on each argument, which would otherwise lose the secret


class AddressBook:
    """Names the addresses of one run. Where two would look alike, the later ones end in #2, #3 and so on."""

    def __init__(self) -> None:
        self.alike: dict[str, dict[str, int]] = {}  # for each shown name, the number of each whole address

    def add(self, secret: str) -> Address:
        numbers = self.alike.setdefault(name := redacted(secret), {})
        number = numbers.setdefault(secret, len(numbers) + 1)
        return _address(name if number == 1 else f"{name}#{number}", secret)


def webcam(source: str) -> Address | None:
    """The webcam that a number or a device's path stands for. A file that is named for a number is a file."""
    if re.fullmatch(r"[0-9]{1,2}", source) and not os.path.lexists(source):
        return _address(f"{WEBCAM}{int(source)}", str(int(source)))
    if device := re.fullmatch(r"/dev/video([0-9]+)|/dev/v4l/by-\w+/(.+)", source):
        return _address(WEBCAM + (device[1] or device[2]), source)
    return None


def piped(file: BinaryIO) -> Address:
    address = _address(PIPE, PIPE)
    address.pipe = file
    return address


def _address(name: str, secret: str) -> Address:
    address = Address(name)
    address.secret = secret
    return address


def concealed(arguments: Iterable[str]) -> list[str]:
    """A command line with each address as an `Address`, so that no message can quote its secrets."""

    def conceal(argument: str) -> str:
        if option := re.match(r"-[\w-]*=|-+", argument):
            return option[0] + redacted(argument[option.end() :])
        return AddressBook().add(argument) if looks_like_address(argument) else argument

    return list(map(conceal, arguments))


def is_stream(source: str) -> bool:
    return "://" in source and bool(re.match(r"[A-Za-z][\w+]+://", source))
