"""Reading Darknet's text files, and saying what a file is when it is something else."""

import re
from codecs import BOM_UTF8
from contextlib import suppress
from pathlib import Path

from darkpy import limits
from darkpy.errors import DarkpyError, explained
from darkpy.system import as_path

IMPOSTORS = {
    (b"<!doctype", b"<!--", b"<html", b"<?xml", b"<head"): "a web page; the download went wrong",
    (b"version https://git-lfs",): "a Git LFS pointer; fetch the real file with `git lfs pull`",
    (b"pk\x03\x04",): "a zip archive or a PyTorch checkpoint",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a Python pickle, such as a PyTorch checkpoint",
    (bytes(512),): "filled with zeros; the download or the copy never finished",
    (b"\x1f\x8b",): "a gzip archive",
    (b"\x89hdf",): "an HDF5 file, such as a Keras model",
    (b"\xff\xd8\xff", b"\x89png"): "a picture",
    (b"\xff\xfe", b"\xfe\xff"): "UTF-16 text, where darkpy reads UTF-8",
}
# Other tools' models, most of which have no signature to know them by.
FOREIGN = {
    ".onnx": "an ONNX model",
    **dict.fromkeys((".pt", ".pth", ".ckpt", ".torchscript", ".t7"), "a PyTorch or Torch model"),
    **dict.fromkeys((".pb", ".pbtxt", ".tflite", ".h5", ".keras"), "a TensorFlow model"),
    **dict.fromkeys((".caffemodel", ".prototxt"), "a Caffe model"),
    **dict.fromkeys((".engine", ".trt"), "a TensorRT engine"),
    **dict.fromkeys((".mlmodel", ".mlpackage"), "a Core ML model"),
    ".xml": "an OpenVINO model",
    ".param": "an ncnn model",
    ".yaml": "a YAML file, as Ultralytics uses",
}


def refuse_impostor(start: bytes, name: object, expected: str) -> None:
    """Raise if the first bytes of a file show that it is not of the `expected` kind."""
    if not start:
        raise DarkpyError(f"{name} is not a {expected} file: it is empty")
    start = start[:512].removeprefix(BOM_UTF8).lstrip().lower()
    for signatures, what in IMPOSTORS.items():
        if start.startswith(signatures):
            raise DarkpyError(f"{name} is not a {expected} file: it is {what}")


def read_text(file: Path, expected: str, errors: str = "strict") -> str:
    with explained(file), file.open("rb") as stream:
        refuse_impostor(stream.peek(512), file, expected)
        data = stream.read(limits.TEXT_FILE.most + 1)
        if b"\0" in data[:512]:
            raise DarkpyError(
                f"{file} is not a {expected} file: it holds binary data, as a weights file does"
            )
        limits.TEXT_FILE.check(max(len(data), file.stat().st_size), file)
    try:
        return data.decode("utf-8-sig", errors)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DarkpyError(f"{file}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None


def has_early_line(file: Path, pattern: bytes) -> bool:
    """Whether a line near the file's start begins with `pattern`. Only a regular file is looked into."""
    with suppress(OSError, ValueError):  # reading it in earnest will say what is wrong
        if file.is_file():
            with file.open("rb") as stream:
                start = stream.read(4096).removeprefix(BOM_UTF8)
            return bool(re.search(rb"(?im)^[ \t]*" + pattern, start))
    return False


def lines_of(text: str) -> list[str]:
    """Unlike str.splitlines, this does not break at the form feeds and separators that a comment may hold."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def find_named(written: str, beside: Path) -> Path:
    """The file that a path inside the file `beside` means.

    Darknet resolves such paths from its working directory, which is often a parent of that file's folder, and
    they were often written on another machine. So ever shorter tails of the path are tried too.
    """
    path = as_path(written.strip("\"'").replace("\\", "/"))
    folder = beside.absolute().parent
    tails = [folder.joinpath(*path.parts[i:]) for i in range(1, len(path.parts))]
    with explained(beside):
        for candidate in folder / path, path, folder.parent / path, *tails:
            if candidate.is_file():
                return candidate
    raise DarkpyError(f"{beside} names the file {written!r}, which is not there")
