"""The addresses of streams, in a form that cannot show their secrets by accident."""

import re
from collections.abc import Iterable
from typing import Self

from darkpy.redaction import looks_like_address, redacted


class Address(str):
    """As a string, this is only what may be shown. The code that connects asks for `secret`."""

    secret: str

    def __str__(self) -> Self:
        return self  # click calls str() on each argument, which would otherwise lose the secret


class AddressBook:
    """Names the addresses of one run. Where two would look alike, the later ones end in #2, #3 and so on."""

    def __init__(self) -> None:
        self.alike: dict[str, dict[str, int]] = {}  # for each shown name, the number of each whole address

    def add(self, secret: str) -> Address:
        numbers = self.alike.setdefault(name := redacted(secret), {})
        number = numbers.setdefault(secret, len(numbers) + 1)
        address = Address(name if number == 1 else f"{name}#{number}")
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
