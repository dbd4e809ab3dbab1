"""One self-contained web page on how a model does, and where it fails."""

import base64
import io
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path

from PIL import Image

from darkpy.evaluation.mistakes import NOTHING, Outcome, confusion, outcomes
from darkpy.evaluation.plot import as_svg, f1_figure, precision_figure
from darkpy.evaluation.scoring import Scores
from darkpy.evaluation.signature import SIGNATURE
from darkpy.system import replacing
from darkpy.vision.image import read_pixels

Rows = Sequence[Sequence[object]]  # the first is the header

WORST = 12  # images that are shown
WIDTH = 800  # of the frame that each is shown in, and the most pixels that it keeps on either side
MOST_CLASSES = 100  # in the confusion matrix, whose size grows with their square


def write_report(
    file: Path, title: str, summary: Sequence[str], runs: Rows, classes: Rows, scores: Scores
) -> None:
    """`runs` has a row for each model that was scored. All else is about the one with these `scores`."""
    names = {each.kind: each.name for each in scores.classes}
    images = outcomes(scores.marks, scores.best.threshold)
    faulty = [image for image in images if _mistakes(image)]
    worst = sorted(faulty, key=_mistakes, reverse=True)[:WORST]
    page = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="generator" content="{SIGNATURE}">
<meta name="viewport" content="width=device-width">
<title>{escape(title)}</title>
<style>{files("darkpy.evaluation").joinpath("report.css").read_text("utf-8")}</style>
<h1>{escape(title)}</h1>
{_table(runs)}
<p>{"<br>".join(map(escape, summary))}</p>
<h2>Curves</h2>
<div class="grid">{as_svg(precision_figure(scores))}{as_svg(f1_figure(scores))}</div>
<h2>Confusion matrix</h2>
<p>At threshold {scores.best.threshold:g}. A row is what was labelled, and a column what the model found.</p>
{_matrix(confusion(images, scores.iou), names)}
<h2>Worst images</h2>
<p>Images with mistakes at that threshold: {len(faulty)} of {len(images)}.
<span class="missed">missed, dashed</span> <span class="false">false</span>
<span class="right">right</span></p>
<div class="grid">{"".join(_picture(image, names) for image in worst)}</div>
<h2>Classes</h2>
{_table(classes)}
</html>
"""
    with replacing(file) as draft:
        draft.write_text(page, "utf-8", "replace")


def _mistakes(image: Outcome) -> int:
    return len(image.false) + len(image.missed)


def _table(rows: Rows) -> str:
    def cells(tag: str, row: Sequence[object]) -> str:
        return "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in row)

    return _scrolling("figures", cells("th", rows[0]), (cells("td", row) for row in rows[1:]))


def _scrolling(style: str, head: str, rows: Iterable[str]) -> str:
    body = "".join(f"<tr>{row}</tr>\n" for row in rows)
    return f'<div class="scroll"><table class="{style}"><thead><tr>{head}</thead><tbody>{body}</table></div>'


def _matrix(counts: Counter[tuple[int, int]], names: dict[int, str]) -> str:
    labelled: Counter[int] = Counter()
    found: Counter[int] = Counter()
    for (row, column), count in counts.items():
        labelled[row] += count
        found[column] += count
    seen = [kind for kind, _ in (labelled + found).most_common() if kind != NOTHING]
    kinds = [NOTHING, *seen[:MOST_CLASSES]]
    titles = {kind: escape(names.get(kind, "(nothing)")) for kind in kinds}

    def cell(row: int, column: int) -> str:
        if not (count := counts[row, column]):
            return "<td></td>"
        colour = (
            f"rgb({'40 170 90' if row == column else '235 70 60'} / {0.15 + 0.6 * count / labelled[row]:.2f})"
        )
        return f'<td style="background:{colour}" title="{titles[row]} found as {titles[column]}">{count}</td>'

    head = "<th></th>" + "".join(f"<th><span>{titles[kind]}</span></th>" for kind in kinds)
    rows = (f"<th>{titles[row]}</th>" + "".join(cell(row, column) for column in kinds) for row in kinds)
    note = f"<p>These are the commonest {MOST_CLASSES} of {len(seen)} classes.</p>" * (
        len(seen) > MOST_CLASSES
    )
    return _scrolling("matrix", head, rows) + note


def _picture(outcome: Outcome, names: dict[int, str]) -> str:
    """The boxes lie over the picture as shapes and text, so that they stay sharp and can be searched."""
    image = Image.fromarray(read_pixels(outcome.image))
    scale = WIDTH / max(image.size)
    width, height = image.width * scale, image.height * scale
    image.thumbnail((WIDTH, WIDTH))
    image.save(jpeg := io.BytesIO(), "JPEG", quality=80)

    shapes = []
    for style, table in ("right", outcome.right), ("missed", outcome.missed), ("false", outcome.false):
        for box in table:
            x1, y1, x2, y2 = (box["xyxy"] * scale).clip(0, (width, height) * 2)
            label = escape(names[box["kind"]]) + ("" if style == "missed" else f" {box['score']:.2f}")
            edge = y2 if style == "missed" else y1  # a false box often lies on a missed one
            text = f'<text x="{x1 + 3:.0f}" y="{max(16, edge - 5):.0f}">{label}</text>' * (style != "right")
            place = f'x="{x1:.1f}" y="{y1:.1f}" width="{x2 - x1:.1f}" height="{y2 - y1:.1f}"'
            shapes.append(f'<g class="{style}"><title>{label}</title><rect {place}/>{text}</g>')

    address = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
    tally = f"{len(outcome.missed)} missed, {len(outcome.false)} false, {len(outcome.right)} right"
    return (
        f"<figure><figcaption><b>{tally}</b> in {escape(str(outcome.image))}</figcaption>"
        f'<svg viewBox="0 0 {WIDTH} {height:.1f}">'
        f'<image width="{width:.1f}" height="{height:.1f}" href="{address}"/>'
        f"{''.join(shapes)}</svg></figure>\n"
    )
