"""The `darkpy` command from start to exit, in each precision, for benchmark.py. It needs Linux."""

import json
import os
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path

from darkpy.loading.locate import locate
from darkpy.paths.engine import PRECISIONS

COPIES = 8  # of the photos, for a job that is long enough to time
# A child's peak memory starts from its parent's, so this small program starts the command and measures it.
WAITER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def command(scratch: Path, *words: object) -> tuple[float, float, bytes]:
    """Seconds, peak megabytes and output, with a kernel cache of its own in `scratch`."""
    environment = os.environ | {"DARKPY_CACHE": str(scratch / "cache")}
    arguments = [sys.executable, "-c", WAITER, sys.executable, "-m", "darkpy", *map(str, words)]
    done = subprocess.run(arguments, env=environment, cwd=scratch, capture_output=True, check=True)
    *output, last = done.stdout.splitlines()
    seconds, kibibytes = map(float, last.split())
    return seconds, kibibytes * 1024 / 1e6, b"\n".join(output)


def job_table(
    model: str, cfg: Path, weights: Path, trained: bool, photos: list[Path], instances: Path, scratch: Path
) -> tuple[list[str], list[list[str]]]:
    """Seeded weights find nothing that means anything, so they get only the rows about one photo."""
    names = locate(model, download=False).names if trained else None
    files = [
        "-m",
        cfg.resolve(),
        "--weights",
        weights.resolve(),
        *(["--names", names.resolve()] if names else []),
    ]
    photos, rows = [photo.resolve() for photo in photos], {}
    for precision in PRECISIONS:
        run, options = partial(command, scratch), [*files, "--precision", precision]
        one = ["detect", photos[0], *options, "--threshold", 0.25 if trained else 1]
        first, *later = (run(*one) for _ in range(8))
        column = {
            "One photo, first run": f"{first[0]:.1f} s, {first[1]:.0f} MB",
            "One photo": f"{statistics.median(each[0] for each in later):.2f} s, {later[0][1]:.0f} MB",
        }
        if trained:
            seconds = run("detect", copies(photos, scratch), *options, "--format", "json")[0]
            column[f"{COPIES * len(photos)} photos, each"] = f"{1e3 * seconds / COPIES / len(photos):.1f} ms"
            scoring = [
                "eval",
                instances.resolve(),
                "--images",
                photos[0].parent,
                *options,
                "--format",
                "json",
            ]
            scores = json.loads(run(*scoring)[2])
            column["AP / AP50"] = f"{scores['ap']:.4f} / {scores['ap50']:.4f}"
        for title, cell in column.items():
            rows.setdefault(title, [title]).append(cell)
    return [cfg.stem, *PRECISIONS], list(rows.values())


def copies(photos: list[Path], scratch: Path) -> Path:
    folder = scratch / "photos"
    folder.mkdir(exist_ok=True)
    for i, photo in enumerate(photos * COPIES):
        (folder / f"{i}.jpg").write_bytes(photo.read_bytes())
    return folder
