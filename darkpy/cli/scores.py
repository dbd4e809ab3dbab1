"""What `darkpy eval` found, as tables, sentences and JSON."""

from pathlib import Path
from typing import Any

from darkpy.cli.table import table
from darkpy.evaluation.curves import Counts
from darkpy.evaluation.scoring import Scores
from darkpy.formats.text import counted

Run = dict[str, Any]  # what one model was and scored, with the keys of the JSON
TITLES = {"ap": "AP", "ap50": "AP50", "ap75": "AP75", "map": "mAP"}


def figures(scores: Scores) -> Run:
    images = len(scores.marks.images)
    speed = round(images / scores.marks.seconds, 2)
    return {"images": images, **scores.figures, "best_f1": _record(scores.best), "images_per_second": speed}


def merit(run: Run) -> float:
    return run.get("map") or run.get("ap") or 0


def as_json(runs: list[Run], best: Run, scores: Scores) -> dict[str, Any]:
    classes = [
        {
            "name": name,
            **own,
            "objects": curve.truths,
            "best_f1": _record(curve.best_f1(scores.floor)) if curve.truths else None,
        }
        for _, name, own, curve in scores.classes
    ]
    return {**best, "classes": classes, "runs": runs}


def as_text(runs: list[Run], best: Run, scores: Scores) -> str:
    header, *rows = run_rows(runs, best) if len(runs) > 1 else class_rows(scores)
    return "\n".join([table(header, rows), "", *summary(runs, best, scores)])


def run_rows(runs: list[Run], best: Run) -> list[list[str]]:
    keys = [key for key in TITLES if key in best]
    files = {key: _short([run[key] for run in runs]) for key in ("model", "weights")}
    if len(set(zip(*files.values(), strict=True))) == len(
        set(files["weights"])
    ):  # the weights tell the model
        del files["model"]
    rows = [[*files, "size", "precision", *(TITLES[key] for key in keys), "best F1", "at", "images/s", ""]]
    for i, run in enumerate(runs):
        what = [*(column[i] for column in files.values()), _size(run), run["precision"]]
        scored = [*(f"{run[key]:.4f}" for key in keys), *_f1_cells(run["best_f1"])]
        rows.append(
            [*what, *scored, f"{run['images_per_second']:.1f}", "best" * (run is best and len(runs) > 1)]
        )
    return rows


def class_rows(scores: Scores) -> list[list[str]]:
    keys = [key for key in TITLES if key in scores.classes[0].figures]
    rows = [["class", "objects", *(TITLES[key] for key in keys), "best F1", "at"]]
    for _, name, own, curve in scores.classes:
        if curve.truths:
            f1 = _f1_cells(_record(curve.best_f1(scores.floor)))
            rows.append([name, str(curve.truths), *(f"{own[key]:.4f}" for key in keys), *f1])
    return rows


def summary(runs: list[Run], run: Run, scores: Scores) -> list[str]:
    best, split = scores.best, f" ({run['split']})" if run["split"] else ""
    cfg = f" with {run['model']}" * (run["model"] != run["weights"])  # an archive is both
    fit = {None: "", True: ", letterboxed", False: ", stretched"}[run["letterbox"]] + ", tiled" * run["tile"]
    iou = f", IoU {run['iou']:g}" if "iou" in run else ""
    overall = ", ".join(f"{TITLES[key]} {run[key]:.4f}" for key in TITLES if key in run)
    lines = [
        f"{'Best model' if len(runs) > 1 else 'Model'}: {run['weights']}{cfg},"
        f" {_size(run)}{fit}, {run['precision']}, {run['images_per_second']:.1f} images/s",
        f"Data: {run['dataset']}{split}; boxes above {run['threshold']:g}, NMS {run['nms']:g}{iou}",
        f"{overall} on {counted(run['images'], 'image')} and {counted(best.tp + best.fn, 'object')}",
    ]
    present = sum(bool(each.curve.truths) for each in scores.classes)
    if "map" in run and 0 < present < len(scores.classes):
        note = f"Classes with no objects ({len(scores.classes) - present}) count as 0, as in Darknet"
        lines.append(f"{note}; without them, {run['map'] * len(scores.classes) / present:.4f}")
    lines.append(
        f"Best F1 {best.f1:.3f} at threshold {best.threshold:g}: precision {best.precision:.3f},"
        f" recall {best.recall:.3f}, TP {best.tp}, FP {best.fp}, FN {best.fn}"
    )
    return lines


def _short(files: list[str]) -> list[str]:
    """The files without their folders, unless two would then look alike."""
    names = [Path(file).name for file in files]
    return names if len(set(names)) == len(set(files)) else files


def _size(run: Run) -> str:
    return "{}x{}".format(*run["size"])


def _record(counts: Counts) -> dict[str, float]:
    return {"f1": counts.f1, "precision": counts.precision, "recall": counts.recall, **counts._asdict()}


def _f1_cells(best: dict[str, float]) -> list[str]:
    return [f"{best['f1']:.3f}", f"{best['threshold']:.3f}" if best["tp"] else "-"]
