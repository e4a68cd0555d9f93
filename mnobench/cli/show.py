"""`mnobench show`: the description and settings of a component, card or suite."""

import ast
import inspect
import itertools
import json
import textwrap
from collections.abc import Iterator
from dataclasses import MISSING, fields, is_dataclass
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import typer

from mnobench.cli.options import Plugins, registry_with
from mnobench.errors import InputError
from mnobench.registry import KINDS, Entry, Registry, suggest


def show(
    name: Annotated[str, typer.Argument(help="A name from `mnobench list`, or `training`.")],
    plugins: Plugins = None,
) -> None:
    """Describe a component, card or suite, with its settings."""
    registry = registry_with(plugins)
    entries = [registry.find(kind, name) for kind in KINDS if registry.has(kind, name)]
    if name == "training":
        entries.append(
            Entry(kind="key", name=name, package="mnobench", target="mnobench.api:Recipe")
        )
    if not entries:
        names = (entry.name for kind in KINDS for entry in registry.entries(kind))
        hint = suggest(name, ["training", *names])
        raise InputError(
            f'nothing is named "{name}".{hint} `mnobench list` shows what is installed.'
        )
    print("\n\n".join("\n".join(_describe(registry, entry)) for entry in entries))


def _describe(registry: Registry, entry: Entry) -> Iterator[str]:
    yield f"{entry.name} ({entry.kind}, from {entry.package})\n"
    if entry.file is not None:
        yield textwrap.indent(entry.file.read_text(encoding="utf-8-sig").rstrip(), "  ")
        return
    from mnobench.api import Named
    from mnobench.identity.component import kind_of
    from mnobench.identity.digests import plain

    target = entry.load()
    yield textwrap.indent(inspect.getdoc(target) or entry.summary, "  ")
    for citation in entry.citations:
        yield "\n" + textwrap.indent(textwrap.fill(f"Cite: {citation}", 98), "  ")
    if not (isinstance(target, type) and is_dataclass(target)):
        yield f"\n  Inputs: {', '.join(inspect.signature(target).parameters)}"
        return
    yield "\n  Settings:" if fields(target) else "\n  No settings."
    hints, notes = get_type_hints(target), _field_docs(target)
    for field in (field for field in fields(target) if "installed" not in field.metadata):
        default = field.default if field.default_factory is MISSING else field.default_factory()
        value = "(required)" if default is MISSING else _as_typed(plain(default))
        hint = hints[field.name]
        choices = get_args(hint) if get_origin(hint) is Literal else ()
        if get_origin(hint) is Named:
            choices = tuple(e.name for e in registry.entries(str(kind_of(get_args(hint)[0]))))
        note = notes.get(field.name, "")
        note += f" One of: {', '.join(map(str, choices))}." if choices else ""
        yield f"    {field.name}: {value}"
        yield from textwrap.wrap(
            note.strip(), 100, initial_indent=" " * 8, subsequent_indent=" " * 8
        )


def _as_typed(value: Any) -> str:
    """Format a default as one would type it in a suite, without the keys that are unset."""
    if not isinstance(value, dict):
        return json.dumps(value).replace('"', "")
    keys = (f"{key}: {_as_typed(item)}" for key, item in value.items() if item is not None)
    return f"{{{', '.join(keys)}}}"


def _field_docs(cls: type) -> dict[str, str]:
    """Read the docstring under each field of a class from its source."""
    notes = {}
    for base in filter(is_dataclass, reversed(cls.__mro__)):
        try:
            definition: Any = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0]
        except (OSError, TypeError):
            continue
        for first, second in itertools.pairwise(definition.body):
            match first, second:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(note))):
                    notes[name] = " ".join(note.split())
    return notes
