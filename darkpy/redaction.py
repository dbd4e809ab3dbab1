"""How much of a network address may be shown.

An address can hold a secret anywhere: in its login, its path or its query. So nothing is searched for and
removed. The few parts that are safe are picked out, and the rest is left behind.
"""

import os
import re

IPV4 = r"\d{1,3}(?:\.\d{1,3}){3}"
# An address as people type and mistype it. A name that starts with ./ or / never matches.
ADDRESS = rf"""(?isx) (?! \.*[/\\](?!/) | ~ | [a-z]:[/\\] | \W*file:// ) (?:
      .* [^/\\]{{2}} :// | [^/\\]{{2,}} :[/\\] | \W* (?:rt[sm]p|http)s? (?: [:;] | // | \\\\ )  # a scheme
    | [^/\\]* : .* @ | .* @{IPV4}                                                          # a login
    | \W* (?: {IPV4} | [\w.-]*[a-z][\w-]*\.[a-z]+:\d+ | localhost:\d+ ) (?::\d+)? [/?]     # a host
    | .* [?&] \w+ =                                                                        # a query
)"""
SCHEME = r"(?i)\W*(?:([a-z][a-z\d+]*):/+|(rt[sm]ps?|https?)[:;/\\]+)"
HOST = r"(?:[\w.-]+|\[[\da-fA-F:.]+])(?::\d{1,5})?"
MEDIA_FILE = r"(?i)(?:[\w.-]|%20){1,64}\.(?:mp4|m4v|mov|mkv|webm|avi|wmv|flv|mpe?g|m?ts|ogv|m?jpe?g|png)"


def looks_like_address(text: str) -> bool:
    """Whether a text is an address, even a mistyped one, and not the name of something on this disk."""
    if not re.search(r"[:;@=]|//|\\\\|\.\d+/", text) or not re.match(ADDRESS, text):  # the first is quick
        return False
    return not os.path.lexists(text) and ("://" in text or not os.path.isdir(text.partition("/")[0]))


def redacted(text: str) -> str:
    """An address's scheme, host and port, and the name of a media file at its end. Other text is kept."""
    if not looks_like_address(text):
        return text
    rest, scheme = text.strip().strip("\"'"), "..."
    if start := re.match(SCHEME, rest):
        rest, scheme = rest[start.end() :], (start[1] or start[2]).lower()
    authority = re.split(r"[/?#]", rest)[0]
    host, path = authority.rpartition("@")[2], rest[len(authority) :]
    # With an @ further on, what looks like the host may be the start of a password that holds a / or a ?.
    doubtful = "@" in path and not re.fullmatch(rf"{IPV4}(:\d+)?", host)
    if doubtful or not re.fullmatch(HOST, host):
        return f"{scheme}://..."
    last = re.split(r"[?#]", path)[0].rpartition("/")[2]
    return f"{scheme}://{host}" + (f"/{last}" if re.fullmatch(MEDIA_FILE, last) else "")
