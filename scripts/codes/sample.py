"""Draw docs/sample.jpg, a parcel on a table, and print where its two codes are."""

from pathlib import Path
from random import Random

import cv2
import numpy as np
from artwork import FONTS, encode, enlarged, font, noise, tinted
from PIL import Image, ImageDraw
from scenes import bounds, corners

SIZE = 1600, 1000  # twice the result's, for smooth edges
INK = 32, 36, 48
PLACES = {"qr": (570, 150, 870, 450), "barcode": (50, 290, 478, 460)}  # on the sticker


def surface(
    rng: Random, size: tuple[int, int], cells: tuple[int, int], *colours: tuple[int, ...]
) -> np.ndarray:
    fibres = cv2.resize((255 * noise(rng, *cells)).astype(np.uint8), size, interpolation=cv2.INTER_CUBIC)
    return tinted(fibres, *colours)


def sticker() -> np.ndarray:
    faces = {file.stem: file for file in FONTS}
    image = Image.new("RGB", (920, 540), (250, 248, 242))
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 920, 104), (24, 110, 120))
    draw.text((50, 52), "darkpy", "white", font(faces["DejaVuSans-Bold"], 60), "lm")
    draw.text((870, 56), "HANDLE WITH CARE", "white", font(faces["DejaVuSans"], 30), "rm")
    draw.text((50, 150), "Net weight 1.3 MB", INK, font(faces["DejaVuSans"], 36))
    draw.text((264, 470), "2 001234 567893", INK, font(faces["DejaVuSansMono"], 36), "mt")
    codes = encode("Hello from darkpy", "QRCode"), encode("200123456789", "EAN13")[:1]
    for code, (x1, y1, x2, y2) in zip(codes, PLACES.values(), strict=True):
        image.paste(INK, (x1, y1), Image.fromarray(255 - enlarged(code, x2 - x1, y2 - y1)))
    return np.array(image)


def put(picture: np.ndarray, thing: np.ndarray, angle: float, shadow: int) -> np.ndarray:
    """Lay a thing in the middle of the picture. Returns the homography that took it there."""
    centre = np.divide(thing.shape[1::-1], 2)
    view = np.eye(3)
    view[:2] = cv2.getRotationMatrix2D(tuple(centre), angle, 1)
    view[:2, 2] += np.divide(SIZE, 2) - centre
    cover = cv2.warpPerspective(np.ones(thing.shape, np.float32), view, SIZE)
    shade = cv2.GaussianBlur(np.roll(cover, (shadow, shadow), (0, 1)), (0, 0), shadow)
    picture[:] = picture * (1 - 0.55 * shade) * (1 - cover) + cv2.warpPerspective(thing, view, SIZE)
    return view


def main() -> None:
    rng = Random(0)
    picture = surface(rng, SIZE, (160, 5), (92, 62, 44), (128, 92, 64)).astype(np.float32)
    parcel = surface(rng, (1240, 780), (200, 300), (200, 160, 112), (210, 172, 124))
    parcel[330:450] += np.array([16, 18, 20], np.uint8)  # tape
    put(picture, parcel, 3, 18)
    view = put(picture, sticker(), 6, 2)
    picture *= cv2.resize(np.array([[1, 0.97], [0.95, 0.85]], np.float32), SIZE)[..., None]
    image = Image.fromarray(picture.clip(0, 255).astype(np.uint8)).reduce(2)
    image.save(Path(__file__).parents[2] / "docs/sample.jpg", quality=90)
    for name, place in PLACES.items():
        print(name, (bounds(corners(*place), view) / 2).round())


if __name__ == "__main__":
    main()
