"""The models that darkpy knows by name, and where their files are published."""

from pathlib import Path
from typing import NamedTuple

from darkpy.loading.download import Published
from darkpy.system import bundled

ALEXEYAB = "https://github.com/AlexeyAB/darknet/releases/download/yolov4/"
HANK_AI = "https://github.com/hank-ai/darknet/releases/download/v2.0/"
CFGS = "https://raw.githubusercontent.com/AlexeyAB/darknet/59596d7880f6504768df41d6daa586f5cb2b932f/cfg/"
FASTEST = (
    "https://raw.githubusercontent.com/dog-qiuqiu/Yolo-Fastest/96a2900d163196c396e73f3fdab04ca4dd9a2f70/"
    "ModelZoo/yolo-fastest-1.1_coco/"
)


class Known(NamedTuple):
    """A detector of COCO's 80 classes."""

    about: str
    size: int  # of the weights, in bytes
    weights: Published
    cfg: Published | None = None  # None if it ships in cfg/


class Bundled(NamedTuple):
    """A model that ships whole with darkpy."""

    about: str
    size: int
    weights: Path
    cfg: Path  # with the names beside it


DEFAULT = "yolov4-tiny"
KNOWN: dict[str, Known | Bundled] = {
    "yolov4-tiny": Known(
        "small and quick; the default",
        24_251_276,
        Published(
            "yolov4-tiny.weights",
            "cf9fbfd0f6d4869b35762f56100f50ed05268084078805f0e7989efe5bb8ca87",
            [ALEXEYAB, HANK_AI],
        ),
    ),
    "yolov4": Known(
        "large; the most accurate here",
        257_717_640,
        Published(
            "yolov4.weights",
            "e8a4f6c62188738d86dc6898d82724ec0964d0eb9d2ae0f0a9d53d65d108d562",
            [ALEXEYAB, HANK_AI],
        ),
        Published("yolov4.cfg", "a6d0f8e5c62cc8378384f75a8159b95fa2964d4162e33351b00ac82e0fc46a34", [CFGS]),
    ),
    "yolov7-tiny": Known(
        "small; a later design",
        24_967_560,
        Published(
            "yolov7-tiny.weights",
            "06be302b1564f2e2c3e1db1f5ec02477ac05d0ae82405a8c1b2b8e4111101b66",
            [ALEXEYAB, HANK_AI],
        ),
        Published(
            "yolov7-tiny.cfg", "9fbd49151721a52d23112717c0d66552363c899befb8920a7c6857f4d9d8ba46", [CFGS]
        ),
    ),
    "yolov3-tiny": Known(
        "small; an earlier design",
        35_434_956,
        Published(
            "yolov3-tiny.weights",
            "dccea06f59b781ec1234ddf8d1e94b9519a97f4245748a7d4db75d5b7080a42c",
            [HANK_AI],
        ),
    ),
    "yolov3": Known(
        "large; an earlier design",
        248_007_048,
        Published(
            "yolov3.weights", "523e4e69e1d015393a1b0a441cef1d9c7659e3eb2d7e15f793f060a21b32f297", [HANK_AI]
        ),
        Published("yolov3.cfg", "370c7b08d2350fd105a79af9b106c02217d659cd2a5c1e8319a65fa4ced610fa", [CFGS]),
    ),
    "yolo-fastest-1.1": Known(
        "the smallest and quickest",
        1_384_268,
        Published(
            "yolo-fastest-1.1.weights",
            "1c445c42bbd6df63edea2cc69f99667b5650d663ca11e34b116240740cd42890",
            [FASTEST],
        ),
        Published(
            "yolo-fastest-1.1.cfg",
            "f6df5775c1e862998cf69046eba9265be3ae84dfe8b2caab7529823f0795bf70",
            [FASTEST],
        ),
    ),
    "yolo-fastest-1.1-xl": Known(
        "a wider yolo-fastest",
        3_693_964,
        Published(
            "yolo-fastest-1.1-xl.weights",
            "fac5fb41786c1f38f04972a658443b189f48720d7d117f9a044100e98a35b0c5",
            [FASTEST],
        ),
        Published(
            "yolo-fastest-1.1-xl.cfg",
            "c458427acc4fbeabceff4528ef7b65b066c0308ce599460f8ba299eba63abad3",
            [FASTEST],
        ),
    ),
    "codes": Bundled(
        "QR codes and barcodes", 1_315_340, bundled("weights/codes.weights"), bundled("cfg/codes.cfg")
    ),
}
