"""The small files beside a model: .names, .data, data.yaml and .tree."""

from pathlib import Path
from typing import Any

from darkpy.errors import DarkpyError
from darkpy.formats.text import counted, find_named, has_early_line, lines_of, read_text
from darkpy.graph import Graph, Tree

YAML = (".yaml", ".yml")


def is_data(file: Path) -> bool:
    """Whether this is a .data file: by its extension or, since Darknet takes any name, by its keys."""
    return file.suffix.lower() == ".data" or has_early_line(file, rb"(names|labels|valid)[ \t]*=")


def read_data(file: Path) -> dict[str, str]:
    """The `key = value` lines of a .data file. As in Darknet, the first of two equal keys wins."""
    options: dict[str, str] = {}
    for line in lines_of(read_text(file, ".data", errors="surrogateescape")):
        key, _, value = line.replace("\t#", " #").partition(" #")[0].partition("=")
        if value.strip():
            options.setdefault(key.strip().lower(), value.strip())
    return options


def read_yaml(file: Path) -> dict[str, Any]:
    """The keys of an Ultralytics data.yaml that have a value, in lower case."""
    import yaml

    try:
        # BaseLoader builds only text, lists and dicts. So nothing runs, and `no` and `007` stay names.
        data = yaml.load(read_text(file, "YAML"), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise DarkpyError(f"{file}{line}: this is not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise DarkpyError(f"{file} is not valid YAML: {str(error).splitlines()[0]}") from None
    if not isinstance(data, dict):
        raise DarkpyError(f"{file} is not a data.yaml: it has no `key: value` lines")
    return {key.lower(): value for key, value in data.items() if value and value not in ("null", "~")}


def _yaml_names(names: object, file: Path) -> list[str]:
    if isinstance(names, dict):
        if gap := next((str(i) for i in range(len(names)) if str(i) not in names), None):
            raise DarkpyError(f"{file}: `names` must be numbered from 0, but has no class {gap}")
        names = [names[str(i)] for i in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise DarkpyError(f"{file} needs `names` with a list of class names, as in `names: [cat, dog]`")
    return [name.strip() for name in names]


def read_names(file: Path) -> list[str]:
    """The class names in a .names file or a data.yaml, or in the file that a .data file points to."""
    if file.suffix.lower() in YAML:
        return _yaml_names(read_yaml(file).get("names"), file)
    if is_data(file):
        options = read_data(file)
        if not (written := options.get("names", options.get("labels"))):
            raise DarkpyError(f"{file} has no `names = ...` line")
        file = find_named(written, file)
    if not (text := read_text(file, "names").rstrip()):
        raise DarkpyError(f"{file} is not a names file: it has only blank lines")
    return [line.strip() for line in lines_of(text)]


def fit_names(names: list[str] | None, graph: Graph, source: object) -> list[str] | None:
    """One name for each class. A classifier's list may be longer, as Darknet's ImageNet list is."""
    if names is None:
        return None
    if len(names) < graph.classes or (graph.heads and len(names) > graph.classes):
        counts = f"{len(names)} names, but the model has {counted(graph.classes, 'class')}"
        blank = f"; line {names.index('') + 1} is blank and counts as a name" if "" in names else ""
        raise DarkpyError(f"{source} has {counts}{blank}")
    return names[: graph.classes]


def parse_tree(text: str, file: object) -> Tree:
    parents: list[int] = []
    for number, line in enumerate(lines_of(text.rstrip()), 1):
        try:
            parent = int(line.split()[-1])
        except IndexError, ValueError:
            parent = len(parents)
        if not -1 <= parent < len(parents):
            raise DarkpyError(f"{file}, line {number}: {line[:60]!r} is not a label and an earlier parent")
        parents.append(parent)
    return Tree(tuple(parents))
