"""The .cfg grammar: text to sections of typed values, each with the line that it came from."""

import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from darkpy import limits
from darkpy.errors import DarkpyError, DarkpyWarning, suggest
from darkpy.formats.text import find_named, lines_of, read_text

ALIASES = {
    "network": "net",
    "conv": "convolutional",
    "conn": "connected",
    "max": "maxpool",
    "avg": "avgpool",
    "soft": "softmax",
    "lrn": "normalization",
    "local_avg": "local_avgpool",
    "deconv": "deconvolutional",
    "silence": "empty",
}
NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
LARGEST = 3.4e38  # of a float32


class Option(NamedTuple):
    value: str
    line: int


@dataclass
class Section:
    kind: str
    file: Path
    line: int
    options: dict[str, Option] = field(default_factory=dict)
    overruled: dict[str, Option] = field(default_factory=dict)  # a key's second, different value
    asked: set[str] = field(default_factory=set)  # so that a key that nothing read can be reported
    stored_tree: str | None = None  # stands in for the file that `tree` names

    @property
    def has_tree(self) -> bool:
        return self.kind in ("softmax", "region") and bool(self.text("tree"))

    def tree_text(self) -> str:
        if self.stored_tree is not None:
            return self.stored_tree
        return read_text(find_named(self.options["tree"].value, self.file), "tree", errors="replace")

    def place(self, key: str = "") -> str:
        return f"{self.file}, line {self.options[key].line if key in self.options else self.line}"

    def error(self, key: str, problem: str) -> DarkpyError:
        """An error about a key, or about the whole section if it lacks the key."""
        subject = f"{key}={self.options[key].value[:80]}" if key in self.options else f"[{self.kind}]"
        return DarkpyError(f"{self.place(key)}: {subject} {problem}")

    def text(self, key: str) -> str | None:
        self.asked.add(key)
        return self.options[key].value if key in self.options else None

    def word(self, key: str, default: str, known: Collection[str]) -> str:
        word = (self.text(key) or default).lower()
        if word not in known:
            raise self.error(key, f"is unknown{suggest(word, known) or '; use one of ' + ', '.join(known)}")
        return word

    def reals(self, key: str) -> list[float]:
        items = (self.text(key) or "").replace(",", " ").split()
        if not all(NUMBER.fullmatch(item) for item in items):
            raise self.error(key, "is not a number" if len(items) == 1 else "is not a list of numbers")
        if any(abs(float(item)) > LARGEST for item in items):
            raise self.error(key, "is too large")
        return [float(item) for item in items]

    def integers(self, key: str) -> list[int]:
        values = self.reals(key)
        if not all(value.is_integer() for value in values):
            raise self.error(key, "is not a whole number")
        return [int(value) for value in values]

    def real(self, key: str, default: float) -> float:
        values = self.reals(key)
        if key in self.options and len(values) != 1:
            raise self.error(key, "is not one number")
        return values[0] if values else default

    def integer(self, key: str, default: int, least: int | None = 1) -> int:
        value = self.real(key, default)
        if value != int(value):
            raise self.error(key, "is not a whole number")
        if least is not None and value < least:
            raise self.error(key, f"must be at least {least}" if key in self.options else f"needs {key}=")
        return int(value)

    def flag(self, key: str) -> bool:
        return self.integer(key, 0, least=None) != 0


class Cfg(NamedTuple):
    """The text of a cfg, and the file that messages name and that its `tree` paths start from."""

    text: str
    file: Path = Path("cfg")
    # An archive brings the texts of its .tree files along, so that it cannot make darkpy open any other file.
    trees: list[str] | None = None

    @classmethod
    def read(cls, file: Path) -> Cfg:
        if file.suffix.lower() in (".data", ".names"):
            raise DarkpyError(f"{file} is not a cfg file: give it as the names, and a cfg as the model")
        # Only comments can hold anything but ASCII.
        return cls(read_text(file, "cfg", errors="replace"), file)

    def sections(self) -> list[Section]:
        """[net], then one section for each layer."""
        limits.TEXT_FILE.check(len(self.text), self.file)
        sections: list[Section] = []
        limits.CFG_LINES.check(len(lines := lines_of(self.text)), self.file)
        for number, raw in enumerate(lines, 1):
            line = re.split("[#;]", raw, maxsplit=1)[0].strip()
            key, equals, value = (part.strip() for part in line.partition("="))
            if header := re.fullmatch(r"\[([^]]*)\]", line):
                kind = header[1].strip().lower()
                sections.append(Section(ALIASES.get(kind, kind), self.file, number))
            elif line and not (equals and sections and re.fullmatch(r"\w+", key)):
                expected = "a [section] or key=value" if sections else "the [net] section that starts a cfg"
                problem = f"{self.file}, line {number}: {line[:60]!r} is not {expected}"
                if not sections or "[" in key or "]" in key:
                    raise DarkpyError(problem)
                # Darknet passes over such a line, so the model was trained without it.
                warnings.warn(f"{problem} and is ignored", DarkpyWarning, stacklevel=2)
            elif value:  # as in Darknet, the first of two keys wins
                key, option = key.lower(), Option(value, number)
                if sections[-1].options.setdefault(key, option).value != value:
                    sections[-1].overruled[key] = option
            # Any other empty value means the default. An archive's cfg passed when it was stored.
            elif key.lower() == "activation" and self.trees is None:
                raise DarkpyError(
                    f"{self.file}, line {number}: activation= is empty, which Darknet takes as logistic in a"
                    " convolution and PyTorch ports as linear; write the one that was trained"
                )
        if len(sections) < 2 or sections[0].kind != "net":
            raise DarkpyError(f"{self.file} must hold a [net] section and then at least one layer")
        limits.LAYERS.check(len(sections) - 1, self.file)
        if self.trees is not None:
            wanting = [section for section in sections if section.has_tree]
            if len(wanting) != len(self.trees):
                counts = f"{len(self.trees)} trees, but its cfg needs {len(wanting)}"
                raise DarkpyError(f"{self.file} holds {counts}")
            for section, text in zip(wanting, self.trees, strict=True):
                section.stored_tree = text
        return sections

    def tree_texts(self) -> dict[int, str]:
        """The text of each tree, by the line that names it."""
        return {each.options["tree"].line: each.tree_text() for each in self.sections() if each.has_tree}

    def with_lines(self, lines: Mapping[int, str]) -> Cfg:
        """The cfg with other text on some lines, which count from 1."""
        parts = re.split(r"(\r\n|\r|\n)", self.text)  # a line, its end, the next line ...
        for number, text in lines.items():
            parts[2 * (number - 1)] = text
        return self._replace(text="".join(parts))
