"""The addresses of streams, and how much of one may be shown."""

import re

SECRETS = r"""(?isx)
    (?<=://) (?! ([\w.-]*|\[.*?]) (:\d+)? [/?] ) [^@]*@ ([^/]*@)?  # a login, unless the host comes first
  | (\? | password= | passwd= | pwd=) .*                           # the rest, which may hold an @ too
"""


def is_stream(source: str) -> bool:
    return "://" in source and bool(re.match(r"[A-Za-z][\w+]+://", source))


def public_name(source: str) -> str:
    """A camera's address often holds a password: before the host, in the path or in the query."""
    return re.sub(SECRETS, "", source) if is_stream(source) else source
