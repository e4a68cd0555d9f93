"""Reads YAML safely and within size limits, and refuses repeated keys.

Values are read as YAML 1.1, less its traps. YAML 1.2 would hand `no` to a setting of any type as
text, which is true, and would take a name in a data file such as `08` or `1e-3` for a number.
"""

import re
from importlib.resources.abc import Traversable
from typing import Any

import yaml

from mnobench.errors import InputError

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_VALUES = 100_000  # with every alias expanded

_TEXT = "tag:yaml.org,2002:str"
_TEXT_KEYS = ("name", "summary", "card", "datasets", "sha256")
_CAUSES = {
    "\t": "it is indented with a tab, and YAML allows only spaces",
    "`": "it has a Markdown code fence. Delete the lines with ```",
}
_DATA_ENDINGS = (".npz", ".npy", ".h5", ".hdf5", ".mat", ".pt", ".csv", ".tsv", ".nc", ".arff")


class Word(str):
    """An unquoted yes, no, on or off. It stays text for a text setting, and is a bool otherwise."""

    @property
    def truth(self) -> bool:
        return self.lower() in ("yes", "on")


class _Loader(yaml.SafeLoader):
    def __init__(self, stream: bytes | str) -> None:
        super().__init__(stream)
        self._depth = 0
        self._extents: dict[int, tuple[int, int]] = {}  # node -> (values, depth) once expanded

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark = self.peek_event().start_mark
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise _refusal(f"nested more than {MAX_DEPTH} levels deep", mark)
        alias = self.check_event(yaml.AliasEvent)
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if alias and id(node) not in self._extents:
            raise _refusal("an alias refers to a value that contains it", mark)
        if not alias:
            self._measure(node)
        return node

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        kind = node.tag.removeprefix("tag:yaml.org,2002:")
        # YAML 1.1 reads 1:30 as ninety and 010 as eight. Whoever typed them meant neither.
        if kind in ("int", "float") and (":" in node.value or len(node.value) > 100):
            return node.value
        if kind == "int" and re.fullmatch(r"[-+]?[0-9_]+", node.value):
            return int(node.value.replace("_", ""))
        value = super().construct_object(node, deep)
        is_word = kind == "bool" and node.value.lower() not in ("true", "false")
        return Word(node.value) if is_word else value

    def _measure(self, node: yaml.Node) -> None:
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            children = [child for pair in node.value for child in pair]
            _check_keys(node)
        extents = [self._extents[id(child)] for child in children]
        values = 1 + sum(count for count, _ in extents)
        depth = 1 + max((levels for _, levels in extents), default=0)
        if values > MAX_VALUES or depth > MAX_DEPTH:
            raise _refusal(
                f"aliases expand to more than {MAX_VALUES:,} values or {MAX_DEPTH} levels",
                node.start_mark,
            )
        self._extents[id(node)] = (values, depth)


def _check_keys(node: yaml.MappingNode) -> None:
    lines: dict[str, int] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _refusal("expected a plain word as a key", key.start_mark)
        if key.value.startswith("\N{NO-BREAK SPACE}"):  # the key would land on another level
            raise _refusal("it is indented with other than plain spaces", key.start_mark)
        if key.value in lines:
            raise _refusal(
                f'the key "{key.value}" is already set on line {lines[key.value]}', key.start_mark
            )
        lines[key.value] = key.start_mark.line + 1
        # A name such as 1.10, no or 2026-01-01 is text, whatever YAML would make of it.
        if key.value.lower() in _TEXT_KEYS:
            for item in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if isinstance(item, yaml.ScalarNode) and not item.tag.endswith(":null"):
                    item.tag = _TEXT


def _refusal(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def parse_yaml(text: bytes | str, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        problem = ", ".join(filter(None, (error.context, error.problem)))
        for sign, cause in _CAUSES.items():
            problem = cause if f"{sign!r} that cannot start" in problem else problem
        if "\N{NO-BREAK SPACE}".encode() in (text if isinstance(text, bytes) else b""):
            problem += ". The file holds no-break spaces, as text from a web page often does"
        raise InputError(f"{origin}: {line}{problem}") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{origin}: expected UTF-8 text ({error.reason})") from None
    except (ValueError, LookupError, AttributeError, TypeError, OverflowError) as error:
        # 2026-13-45, !!bool maybe
        raise InputError(f"{origin}: a value is not what YAML takes it for ({error})") from None


def refuse_data_file(name: str) -> None:
    """Raise a helpful error if a data file is given in place of a suite or a card."""
    if name.lower().endswith(_DATA_ENDINGS):
        raise InputError(
            f"{name!r} is a data file. `mnobench data inspect` prints a suite that reads it."
        )


def read_yaml(file: Traversable) -> Any:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except ValueError:
        raise InputError(f"{str(file)!r} is not a usable path") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{file}: larger than the limit of {MAX_BYTES // 1024} KiB")
    return parse_yaml(content, str(file))
