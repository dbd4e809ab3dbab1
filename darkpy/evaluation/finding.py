"""From the paths that a data set writes, often on another machine, to the files on this one."""

import re
from collections.abc import Sequence
from pathlib import Path

from darkpy.errors import DarkpyError, explained
from darkpy.system import as_path

ROOT = re.compile(r"/|[A-Za-z]:|")  # how a path starts: at the root, at a Windows drive, or relative


def typed(written: str) -> Path:
    """A path with the blanks, quotes and backslashes that people and Windows give it."""
    return as_path(re.sub(r"""^(["'])(.*)\1$""", r"\2", written.strip()).replace("\\", "/"))


def find_all(
    written: Sequence[str], source: Path, homes: Sequence[Path], elsewhere: Sequence[Path] = ()
) -> list[Path]:
    """The files or folders that `source` names.

    Whole paths are tried in `homes` and then `elsewhere`, and ever shorter tails of them in `homes`. Paths
    that start alike are all read in one way, so that a missing night/1.jpg never becomes some other 1.jpg.
    """
    groups: dict[str, list[Path]] = {}
    paths = list(map(typed, written))
    for path in dict.fromkeys(paths):
        groups.setdefault(ROOT.findall(path.as_posix())[0], []).append(path)

    places: dict[Path, Path] = {}
    with explained(source):
        for group in groups.values():
            folder, cut = _reading(group, homes, elsewhere)
            places |= {path: folder.joinpath(*(path.parts[cut:] or path.parts)) for path in group}
        if missing := [path for path, place in places.items() if not place.exists()]:
            more = f"; {len(missing) - 1} more are missing" * (len(missing) > 1)
            first = missing[0]
            raise DarkpyError(f"{source} names {first.as_posix()!r}, but there is no {places[first]}{more}")

    owners: dict[tuple[str, Path], Path] = {}
    for start, group in groups.items():
        for path in group:
            if (other := owners.setdefault((start, places[path]), path)) != path:
                raise DarkpyError(f"{source} names both {other} and {path}, but only {places[path]} is there")
    return [places[path] for path in paths]


def _reading(paths: Sequence[Path], homes: Sequence[Path], elsewhere: Sequence[Path]) -> tuple[Path, int]:
    """The folder that the paths start from, and how many of their leading parts to drop."""
    for cut in range(max(len(path.parts) for path in paths)):
        tails = [Path(*path.parts[cut:]) for path in paths if path.parts[cut:]]
        for folder in homes if cut else [*homes, *elsewhere]:
            if any((folder / tail).exists() for tail in tails):
                return folder, cut
        parents = {tail.parent for tail in tails if tail.parent.name not in ("", "..")}
        for folder in homes:
            if any((folder / parent).is_dir() for parent in parents):  # the right folder, without the files
                return folder, cut
    return homes[0], 0
