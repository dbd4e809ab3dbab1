"""Training pictures for `codes`: labels laid on a background, then seen through a poor camera."""

from random import Random

import cv2
import numpy as np
from artwork import (
    BARCODE,
    DECOY,
    QR,
    SIDE,
    Label,
    background,
    colour,
    label,
    log_uniform,
    noise,
    tinted,
)

STOCK = 2000  # labels of each kind, and a third of the backgrounds
SMALLEST = 18  # a code's longer side in pixels: just under 6% of the network's 320
SPECKLE = np.random.default_rng(0).normal(128, 24, (2 * SIDE, 2 * SIDE, 3)).clip(0, 255).astype(np.uint8)

Code = tuple[float, float, float, float, int]  # x1, y1, x2, y2, class


def scene(rng: Random, side: int) -> tuple[np.ndarray, list[Code]]:
    """A (side, side, 3) uint8 picture and the codes in it."""
    centre = rng.uniform(0, SIDE), rng.uniform(0, SIDE)
    move = cv2.getRotationMatrix2D(centre, tilt(rng), log_uniform(rng, 0.6, 1.8))
    picture = cv2.warpAffine(
        background(rng.randrange(3 * STOCK)), move, (side, side), borderMode=cv2.BORDER_REFLECT
    )
    codes: list[Code] = []
    count = rng.choice([0, 1, 1, 1, 1, 2, 2, 3, 4])
    close_up = count == 1 and rng.random() < 0.8
    lengths = [
        side * rng.uniform(0.35, 1) if close_up else log_uniform(rng, SMALLEST, 0.7 * side)
        for _ in range(count)
    ]
    for length in sorted(lengths, reverse=True):
        kind = rng.choices([QR, BARCODE, DECOY], [3, 4, 3])[0]
        printed = label(kind, rng.randrange(STOCK))
        for _ in range(5):
            view = viewpoint(rng, printed.outline, length, side)
            height, width = printed.paper.shape
            extent = bounds(corners(0, 0, width, height), view)
            if not any(overlap(extent, code) for code in codes):
                lay(rng, picture, printed, view, length)
                if kind != DECOY:
                    x1, y1, x2, y2 = bounds(printed.outline, view).clip(0, side)
                    codes.append((x1, y1, x2, y2, kind))
                break
    return photograph(rng, picture, min(lengths, default=side)), codes


def tilt(rng: Random) -> float:
    """In degrees. People mostly hold a camera nearly square to a thing."""
    return (
        rng.uniform(0, 360) if rng.random() < 0.3 else rng.choice([0, 0, 0, 90, 180, 270]) + rng.gauss(0, 5)
    )


def viewpoint(rng: Random, outline: np.ndarray, length: float, side: int) -> np.ndarray:
    """A homography that puts a code in the frame, or nearly, with its box `length` pixels long."""
    centred = np.eye(3)
    centred[:2, 2] = -outline.mean(axis=0)
    view = np.eye(3)
    view[:2] = cv2.getRotationMatrix2D((0, 0), tilt(rng), 1)
    view[0] *= log_uniform(rng, 0.55, 1.35)  # a photo is stretched to a square
    view[2, :2] = (noise(rng, 2) - 0.5) * rng.choice([0.0003, 0.0014])
    view = view @ centred
    low, high = bounds(outline, view).reshape(2, 2)
    scale = length / max(high - low)
    size = scale * (high - low)
    x, y = noise(rng, 2) * (side - 0.9 * size) - 0.05 * size - scale * low
    return np.asarray(np.array([[scale, 0, x], [0, scale, y], [0, 0, 1]]) @ view)


def corners(x1: float, y1: float, x2: float, y2: float) -> np.ndarray:
    return np.array([(x1, y1), (x2, y1), (x1, y2), (x2, y2)], np.float32)


def bounds(points: np.ndarray, view: np.ndarray) -> np.ndarray:
    seen = cv2.perspectiveTransform(points[None], view)[0]
    return np.concatenate([seen.min(axis=0), seen.max(axis=0)])


def overlap(a: np.ndarray, b: Code) -> bool:
    return all([a[0] < b[2], b[0] < a[2], a[1] < b[3], b[1] < a[3]])


def lay(rng: Random, picture: np.ndarray, printed: Label, view: np.ndarray, length: float) -> None:
    # Darknet's resize skips pixels, so a sharp photo reaches the network aliased. This does the same.
    paper, detail = printed.paper, length * log_uniform(rng, 1, 4)
    while detail < 0.6 * SIDE:
        paper, view, detail = cv2.pyrDown(paper), view @ np.diag([2, 2, 1]), 2 * detail
    colours = [colour(rng, 0, 90), colour(rng, 150, 255)]
    if rng.random() < 0.03:
        colours.reverse()
    cv2.warpPerspective(
        tinted(paper, *colours), view, picture.shape[:2], picture, borderMode=cv2.BORDER_TRANSPARENT
    )


def photograph(rng: Random, picture: np.ndarray, smallest: float) -> np.ndarray:
    """Uneven light, glare, blur, noise and JPEG. Blur stops short of wiping out the smallest code."""
    side = len(picture)

    def field(values: np.ndarray) -> np.ndarray:
        tint = np.array(colour(rng, 215, 255), np.float32)
        return cv2.resize(np.asarray(values * tint, np.uint8), (side, side))

    cells = rng.randint(2, 6)
    light = field(1 - noise(rng, cells, cells, 1) * rng.uniform(0, 0.7))
    picture = cv2.multiply(picture, light, scale=log_uniform(rng, 0.65, 1.6) / 200)
    if rng.random() < 0.25:
        picture = cv2.add(picture, field(noise(rng, 8, 8, 1) ** rng.uniform(5, 30)))
    blur = rng.uniform(0.3, min(3, 0.5 + smallest / 90))
    if (chance := rng.random()) < 0.4:
        picture = cv2.GaussianBlur(picture, (0, 0), blur)
    elif chance < 0.5:  # a shaking hand
        picture = cv2.blur(picture, rng.sample([1, 1 + 2 * round(blur)], 2))
    if rng.random() < 0.2:  # a phone's sharpening
        picture = cv2.addWeighted(picture, 2, cv2.blur(picture, (5, 5)), -1, 0)
    x, y, strength = rng.randrange(SIDE), rng.randrange(SIDE), 0.5 * rng.random() ** 3
    contrast = rng.choice([1, rng.uniform(0.4, 1.2)])
    lift = (1 - contrast) * rng.uniform(0, 200) - 128 * strength
    picture = cv2.addWeighted(picture, contrast, SPECKLE[y : y + side, x : x + side], strength, lift)
    if rng.random() < 0.15:
        picture = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if rng.random() < 0.3:
        jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, rng.randint(25, 90)])[1]
        picture = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return picture
