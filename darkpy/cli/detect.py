"""`darkpy detect`: a source yields frames, the model gives detections, and writers consume them."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from stat import S_ISDIR
from typing import Any, NamedTuple, TextIO

import click

import darkpy
from darkpy.cli import report
from darkpy.cli.options import model_options, path_option
from darkpy.cli.table import table
from darkpy.errors import DarkpyError, explained
from darkpy.system import replacing
from darkpy.vision.image import read_pixels
from darkpy.vision.resize import Pixels
from darkpy.vision.results import Detections

DRAWABLE = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")
MODEL_FILES = (".cfg", ".weights", ".names", ".data")


class Frame(NamedTuple):
    name: str  # as typed
    pixels: Pixels  # (H, W, 3), decoded once for the model and every writer

    @property
    def title(self) -> str:
        """The name read as UTF-8, which under a plain C locale Python has not done."""
        return self.name.encode(errors="surrogateescape").decode(errors="surrogateescape")


Writer = Callable[[Frame, Detections], None]


def as_text(frame: Frame, found: Detections) -> str:
    count = {0: "no objects", 1: "1 object"}.get(len(found), f"{len(found)} objects")
    title = f"{frame.title} ({found.size[0]}x{found.size[1]}): {count}"
    rows = [
        (label, f"{confidence:.3f}", *map(round, box))
        for label, confidence, box in zip(found.labels, found.confidence, found.xyxy.tolist(), strict=True)
    ]
    return f"{title}\n{table(('label', 'confidence', 'x1', 'y1', 'x2', 'y2'), rows)}\n" if rows else title


def as_json(frame: Frame, found: Detections) -> str:
    columns = found.class_id.tolist(), found.labels, found.confidence.tolist(), found.xyxy.tolist()
    detections = [
        {"class_id": i, "label": label, "confidence": round(score, 6), "xyxy": [round(x, 3) for x in box]}
        for i, label, score, box in zip(*columns, strict=True)
    ]
    record = {"image": frame.title, "width": found.size[0], "height": found.size[1], "detections": detections}
    # The stray bytes of a name that is not UTF-8 become \udcXX escapes, which are valid JSON.
    return json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace").decode()


FORMATS = {"text": as_text, "json": as_json}


def identity(file: str | Path) -> str:
    """Equal for two spellings of one file, even where the file system ignores letter case."""
    return os.path.realpath(file).casefold()


class Drawings:
    """Draws into a folder that mirrors the tree of the inputs."""

    def __init__(self, folder: Path, sources: Sequence[str], keep: set[str], announce: bool) -> None:
        self.folder, self.taken, self.announce = folder, set(keep), announce
        self.root = os.path.commonpath([Path(source).parent.resolve() for source in sources])

    def __call__(self, frame: Frame, found: Detections) -> None:
        from darkpy.vision.draw import draw

        target = self.claim(Path(frame.name))
        with explained(target.parent):
            target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as draft:
            draw(frame.pixels, found).save(draft, quality=90, compress_level=1)  # the second is PNG's fastest
        if self.announce:
            click.echo(f"Saved {target}", err=True)

    def claim(self, source: Path) -> Path:
        name = source.name if source.suffix.lower() in DRAWABLE else f"{source.name}.png"
        target = self.folder / source.parent.resolve().relative_to(self.root) / name
        while identity(target) in self.taken:
            target = target.with_stem(f"{target.stem}.boxes")
        self.taken.add(identity(target))
        return target


@contextmanager
def results_file(output: Path | None) -> Iterator[TextIO]:
    if output is None or str(output) in ("-", "/dev/stdout"):
        yield sys.stdout
        return
    with explained(output):
        special = output.exists() and not output.is_file()  # a pipe or a device must not be replaced
        with (
            nullcontext(output) if special else replacing(Path(os.path.realpath(output))) as draft,
            draft.open("w", encoding="utf-8", errors="surrogateescape") as file,
        ):
            yield file


class Failures:
    """Reports what goes wrong with one image, so that the others can go on."""

    count = 0

    @contextmanager
    def reported(self, prefix: str = "") -> Iterator[None]:
        try:
            yield
        except DarkpyError as error:
            report("Error", f"{prefix}{error}")
            self.count += 1


def existing(sources: Sequence[str], failures: Failures) -> Iterator[str]:
    for source in dict.fromkeys(sources):
        with failures.reported(), explained(source):
            if S_ISDIR(Path(source).stat().st_mode):
                raise DarkpyError(f"{source}: a folder; name the images in it")
            yield source


def frames(sources: Sequence[str], failures: Failures) -> Iterator[Frame]:
    for source in sources:
        with failures.reported():
            yield Frame(source, read_pixels(source))


def class_words(typed: Sequence[str], names: Sequence[str]) -> list[str]:
    """Commas separate classes, except within a class's own name."""
    return [word.strip() for text in typed for word in ([text] if text in names else text.split(","))]


@click.command()
@click.argument("sources", metavar="IMAGE...", nargs=-1, required=True)
@model_options
@path_option
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    default=0.25,
    metavar="T",
    show_default=True,
    help="Keep boxes whose confidence is above this.",
)
@click.option(
    "--nms",
    type=click.FloatRange(0, 1),
    default=0.45,
    metavar="T",
    show_default=True,
    help="Drop a box that overlaps a better one by more than this.",
)
@click.option("--agnostic-nms", is_flag=True, help="Let boxes of different classes suppress each other.")
@click.option("--classes", multiple=True, metavar="A,B", help="Keep only these class names or numbers.")
@click.option("--letterbox/--stretch", default=None, help="How to fit the image.  [default: the cfg's]")
@click.option(
    "--format",
    "form",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    help="A table, or a line of JSON an image.  [default: text, or json for -o FILE.json]",
)
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write results here.")
@click.option(
    "--save",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Draw the boxes into this folder.  [default: predictions, for one image as text]",
)
def detect(
    sources: Sequence[str],
    threshold: float,
    nms: float,
    agnostic_nms: bool,
    classes: Sequence[str],
    letterbox: bool | None,
    form: str | None,
    output: Path | None,
    save: Path | None,
    **loading: Any,
) -> None:
    """Find objects in images."""
    form = form or ("json" if output and output.suffix.lower() in (".json", ".jsonl") else "text")
    if save is None and len(sources) == 1 and form == "text":
        save = Path("predictions")
    keep = {identity(file) for file in (*sources, *map(loading.get, ("model", "weights", "names"))) if file}
    if output:
        # A model's other files are found later, so they are known here only by their endings.
        if identity(output) in keep or (output.suffix.lower() in MODEL_FILES and output.exists()):
            raise click.UsageError(f"-o {output} would replace an input or a model's file")
        keep.add(identity(output))

    failures = Failures()
    if not (sources := list(existing(sources, failures))):  # before a download that may take minutes
        sys.exit(1)
    with results_file(output) as file:
        model = darkpy.load(**loading)
        if not model.graph.heads:
            raise DarkpyError("this model has no detection head")
        wanted = model.class_ids(class_words(classes, model.names or ())) if classes else None
        writers: list[Writer] = [lambda *result: print(FORMATS[form](*result), file=file, flush=True)]
        if save:
            writers.append(Drawings(save, sources, keep, announce=len(sources) == 1))

        answered = False
        for frame in frames(sources, failures):
            with failures.reported(f"{frame.name}: "):
                found = model.detect(
                    frame.pixels,
                    threshold,
                    nms,
                    letterbox=letterbox,
                    classes=wanted,
                    agnostic_nms=agnostic_nms,
                )
                answered = True
                for write in writers:
                    write(frame, found)
        if not answered:  # leave any earlier results file as it is
            sys.exit(1)
    if failures.count:
        sys.exit(1)
