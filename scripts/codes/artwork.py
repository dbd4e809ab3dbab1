"""Flat artwork for the scenes: printed labels, with a code or a decoy on them, and backgrounds."""

import math
import string
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

import cv2
import matplotlib
import numpy as np
import zxingcpp
from PIL import Image, ImageDraw, ImageFont

QR, BARCODE, DECOY = range(3)
FONTS = sorted(
    file
    for pattern in ("DejaVu*[!y].ttf", "STIXGeneral*.ttf", "cm[rbst][s1t]*.ttf")
    for file in Path(matplotlib.get_data_path(), "fonts/ttf").glob(pattern)
    if file.stem != "cmsy10"  # symbols only
)
CAPITALS = string.ascii_uppercase + string.digits
SYMBOLOGIES = [  # format, alphabet, lengths
    ("EAN13", string.digits, [12]),
    ("UPCA", string.digits, [11]),
    ("EAN8", string.digits, [7]),
    ("UPCE", "3456789", [6]),  # the other digits are not allowed everywhere
    ("ITF", string.digits, range(6, 16, 2)),
    ("Code128", CAPITALS, range(3, 14)),
    ("Code39", CAPITALS, range(3, 10)),
    ("Code93", CAPITALS, range(3, 12)),
    ("Codabar", string.digits, range(4, 12)),
]
SIDE = 384  # of a background, and of the longer side of a code
SWATCHES = 2000


class Label(NamedTuple):
    paper: np.ndarray  # (H, W) uint8: 0 is ink, 255 is bare paper
    outline: np.ndarray  # (N, 2) points around the code, without its quiet zone


def log_uniform(rng: Random, low: float, high: float) -> float:
    return low * math.pow(high / low, rng.random())


def noise(rng: Random, *shape: int) -> np.ndarray:
    return np.random.default_rng(rng.getrandbits(32)).random(shape, np.float32)


def pixel_grid(height: int, width: int) -> np.ndarray:
    """(2, H, W): the x and the y of every pixel."""
    return np.indices((height, width))[::-1].astype(np.float32)


def colour(rng: Random, low: int = 0, high: int = 255) -> tuple[int, ...]:
    """Mostly muted, as things in photos are."""
    grey, vivid = rng.uniform(low, high), rng.random() ** 2
    return tuple(int(grey + vivid * (rng.uniform(low, high) - grey)) for _ in range(3))


@cache
def font(file: Path, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, size, layout_engine=ImageFont.Layout.BASIC)


def encode(text: str, symbology: str, **options: str) -> np.ndarray:
    """One pixel a module, with no quiet zone."""
    code = zxingcpp.create_barcode(text, getattr(zxingcpp.BarcodeFormat, symbology), **options)
    image = np.array(code.to_image(add_quiet_zones=False))
    x, y, width, height = cv2.boundingRect(255 - image)
    return image[y : y + height, x : x + width]


def enlarged(image: np.ndarray, width: int, height: int) -> np.ndarray:
    fine = cv2.resize(image, (3 * width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    return cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA)


def qr(rng: Random) -> np.ndarray:
    text = "".join(rng.choices(string.printable[:94], k=int(log_uniform(rng, 6, 400))))
    image = enlarged(encode(text, "QRCode", ec_level=rng.choice("LMQH")), SIDE, SIDE)
    if rng.random() < 0.1:  # a logo
        for radius in 50, 32:
            cv2.circle(image, (SIDE // 2, SIDE // 2), radius, rng.randrange(256), -1)
    return image


def barcode(rng: Random) -> np.ndarray:
    symbology, alphabet, lengths = rng.choice(SYMBOLOGIES + SYMBOLOGIES[:2])
    text = "".join(rng.choices(alphabet, k=rng.choice(lengths)))
    bars = encode(f"A{text}B" if symbology == "Codabar" else text, symbology)
    height = int(SIDE * rng.uniform(0.12, 0.85 if bars.shape[1] < 100 else 0.55))
    image = enlarged(bars[:1], SIDE, height)
    if symbology[:3] in ("EAN", "UPC") and height > 70:  # the guard bars reach down between the digits
        image[-16:] = enlarged(bars[-1:], SIDE, 16)
    return image


def writing(rng: Random, width: int, height: int) -> np.ndarray:
    size = int(log_uniform(rng, 8, 110 if rng.random() < 0.3 else 36))
    face, image = font(rng.choice(FONTS), size), Image.new("L", (width, height), 255)
    alphabet = rng.choice([string.ascii_lowercase, "etaoinshrdlu", CAPITALS, string.digits, "HILMNTUE1il"])
    lines = []
    for _ in range(4):  # drawing glyphs is slow, so a few lines are reused at different offsets
        words = ("".join(rng.choices(alphabet, k=rng.randint(1, 9))) for _ in range(width // size + 2))
        lines.append(Image.new("L", (width * 3 // 2, size * 5 // 4)))
        ImageDraw.Draw(lines[-1]).text((0, 0), " ".join(words)[: 3 * width // size + 2], 255, face)
    for y in range(0, height, int(size * rng.uniform(1, 1.8))):
        image.paste(0, (-rng.randrange(width // 2 + 1), y), rng.choice(lines))
    return np.array(image)


def stripes(rng: Random, width: int, height: int) -> np.ndarray:
    """Evenly spaced, unlike a barcode's: blinds, fences, cloth. Or a grid or chequers of them."""
    period, duty = log_uniform(rng, 5, 70), rng.uniform(0.1, 0.9)
    x, down = (np.arange(n) * log_uniform(rng, 0.8, 1.25) / period % 1 < duty for n in (width, height))
    y = down[:, None]
    return np.uint8(255) * rng.choice(
        [x | (y & False), x | (y & False), y | (x & False), x | y, x & y, x ^ y]
    )


def shelves(rng: Random, width: int, height: int) -> np.ndarray:
    """Books, planks or a bar chart: uneven like a barcode, but in many shades and heights."""
    image = np.full((height, width), rng.randrange(256), np.uint8)
    row, widest, ragged = rng.randint(50, 400), int(log_uniform(rng, 7, 60)), rng.uniform(0.1, 0.6)
    for top in range(0, height, row):
        x = 0
        while x < width:
            step = rng.randint(3, widest)
            start, end = (int(row * ragged * rng.random()) for _ in range(2))
            image[top + start : top + row - end // 2 - 6, x : x + step] = rng.randrange(256)
            x += step + rng.randint(0, 3)
    return image


def grain(rng: Random, width: int, height: int) -> np.ndarray:
    """Clouds, wood, gravel or foliage."""
    columns = log_uniform(rng, 2, 90)
    rows = columns if rng.random() < 0.6 else log_uniform(rng, 1, 8)
    total = np.zeros((height, width), np.float32)
    for octave in 1, 2, 4:
        coarse = noise(rng, int(rows * octave) + 1, int(columns * octave) + 1) - 0.5
        total += cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC) / octave
    return (128 + total * log_uniform(rng, 60, 1500)).clip(0, 255).astype(np.uint8)


def tiles(rng: Random, width: int, height: int) -> np.ndarray:
    """One motif repeated: keys, windows, wallpaper."""
    motif = shapes(rng, 96, 96)
    if rng.random() < 0.5:
        motif = cv2.circle(motif | 255, (48, 48), rng.randint(20, 50), 0, rng.choice([-1, 10, 20]))
    if rng.random() < 0.5:  # staggered, as bricks are
        motif = np.vstack([motif, np.roll(motif, 48, axis=1)])
    scale = log_uniform(rng, 0.12, 0.8)
    motif = cv2.resize(motif, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.tile(motif, (height // motif.shape[0] + 1, width // motif.shape[1] + 1))[:height, :width].copy()


def shapes(rng: Random, width: int, height: int) -> np.ndarray:
    image = Image.new("L", (width, height), 255)
    draw = ImageDraw.Draw(image)
    for _ in range(int(log_uniform(rng, 2, 80))):
        x, y, reach = rng.randrange(width), rng.randrange(height), log_uniform(rng, 6, 150)
        w, h = reach * rng.uniform(0.2, 1), reach * rng.uniform(0.2, 1)
        ink, pen = rng.choice([0, rng.randrange(256)]), rng.randint(1, 9)
        if rng.random() < 0.3:
            draw.line((x, y, x + rng.uniform(-3, 3) * w, y + rng.uniform(-3, 3) * h), ink, pen)
        else:
            shape = rng.choice([draw.rectangle, draw.ellipse])
            shape((x - w, y - h, x + w, y + h), rng.choice([None, rng.randrange(256)]), ink, pen)
    return np.array(image)


def pattern(rng: Random, width: int, height: int) -> np.ndarray:
    kind = rng.choices([writing, stripes, shelves, grain, tiles, shapes], [5, 3, 3, 4, 3, 3])[0]
    return kind(rng, width, height)


def tinted(image: np.ndarray, ink: tuple[int, ...], paper: tuple[int, ...]) -> np.ndarray:
    return cv2.applyColorMap(image, np.linspace(ink, paper, 256).astype(np.uint8)[:, None])


@cache
def label(kind: int, seed: int) -> Label:
    rng = Random(f"label {kind} {seed}")
    if kind == DECOY:
        art = swatch(rng.randrange(SWATCHES))[: rng.choice([SIDE, rng.randint(80, SIDE)])]
    else:
        spread = np.ones((1, 1) if rng.random() < 0.5 else (rng.randint(1, 2),) * 2, np.uint8)  # of the ink
        art = rng.choice([cv2.erode, cv2.dilate])((qr, barcode)[kind](rng), spread)
    h, w = art.shape
    quiet = rng.randint(8, 50)
    left, right, top, bottom = (quiet + int(200 * rng.random() ** 2) for _ in range(4))
    size = left + w + right, top + h + bottom
    paper = np.tile(swatch(rng.randrange(SWATCHES)), (3, 3))[: size[1], : size[0]].copy()
    if rng.random() < 0.35:
        paper[:] = 255
    above = rng.randint(2, quiet) if kind == BARCODE else quiet
    digits = rng.randint(20, 44) if rng.random() < (0.1, 0.85, 0.3)[kind] else 0
    corners = (left - quiet, top - above), (left + w + quiet, top + h + max(above, digits))
    cv2.rectangle(paper, *corners, 255, -1)
    if rng.random() < 0.2:
        cv2.rectangle(paper, *corners, 0, rng.randint(1, 8))
    paper[top : top + h, left : left + w] = art
    if digits:
        image, text = Image.fromarray(paper), "".join(rng.choices(string.digits + " ", k=rng.randint(7, 14)))
        place = left + w / 2, top + h - (14 if art[-1].mean() > 215 else -2)
        ImageDraw.Draw(image).text(place, text, 0, font(rng.choice(FONTS), digits), "mt")
        paper = np.array(image)
    outline = np.array([(x, y) for x in np.linspace(left, left + w, 9) for y in (top, top + h)], np.float32)
    return bent(rng, Label(paper, outline)) if rng.random() < 0.3 else Label(paper, outline)


def bent(rng: Random, flat: Label) -> Label:
    """As on a can or a crumpled bag."""
    depth, rate, phase = rng.uniform(3, 25), rng.uniform(0.004, 0.012), rng.uniform(0, 6.3)

    def shift(x: np.ndarray) -> np.ndarray:
        return np.asarray(depth * np.sin(rate * x + phase))

    x, y = pixel_grid(*flat.paper.shape)
    paper = cv2.remap(flat.paper, x, y - shift(x[:1]), cv2.INTER_LINEAR, borderValue=[255])
    return Label(paper, flat.outline + np.outer(shift(flat.outline[:, 0]), np.array([0, 1], np.float32)))


@cache
def swatch(seed: int) -> np.ndarray:
    return pattern(Random(f"swatch {seed}"), SIDE, SIDE)


def material(rng: Random, width: int, height: int) -> np.ndarray:
    """A piece of a pattern, in colour, from any distance and angle."""
    view = np.eye(3)
    view[:2] = cv2.getRotationMatrix2D(
        (0, 0), rng.choice([0, 90, rng.uniform(0, 360)]), log_uniform(rng, 0.6, 4)
    )
    view[:2, 2] = SIDE * noise(rng, 2)
    view[2, :2] = noise(rng, 2) * rng.choice([0, 1.5]) / (width, height)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    piece = cv2.warpPerspective(
        swatch(rng.randrange(SWATCHES)), view, (width, height), None, flags, cv2.BORDER_REFLECT
    )
    stark = colour(rng, 0, 70), colour(rng, 150, 255)
    return tinted(piece, *rng.choice([stark, stark, stark[::-1], (colour(rng), colour(rng))]))


@cache
def background(seed: int) -> np.ndarray:
    """(SIDE, SIDE, 3): scraps of all sizes lying on one another, which is as busy as a street or a room."""
    rng = Random(f"background {seed}")
    image = material(rng, SIDE, SIDE)
    plain = rng.random()
    reaches = [log_uniform(rng, 8, 300) for _ in range(rng.choice([0, 0, 2, 6, 20, 60, 150]))]
    for reach in sorted(reaches, reverse=True):
        w, h = (int(reach * rng.uniform(0.3, 1)) for _ in range(2))
        x, y = rng.randrange(SIDE - w), rng.randrange(SIDE - h)
        shade = cv2.resize((255 * noise(rng, 3, 3)).astype(np.uint8), (w, h))
        scrap = tinted(shade, colour(rng), colour(rng)) if rng.random() < plain else material(rng, w, h)
        mask = np.full((h, w), rng.random() < 0.4, np.uint8)
        cv2.fillPoly(mask, [(noise(rng, rng.randint(3, 12), 2) * (w, h)).astype(np.int32)], 1)
        cv2.copyTo(scrap, mask, image[y : y + h, x : x + w])
    if rng.random() < 0.5:  # few things are quite straight
        cells, depth = rng.randint(3, 14), rng.uniform(2, 20)
        drift = depth * cv2.resize(noise(rng, cells, cells, 2), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
        columns, rows = pixel_grid(SIDE, SIDE) + drift.transpose(2, 0, 1)
        image = cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return image
