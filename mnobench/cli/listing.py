"""`mnobench list`: the installed components, data sets and suites."""

import json
import textwrap
from typing import Annotated

from tabulate import tabulate
from typer import Argument

from mnobench.cli.options import AsJson, Plugins, registry_with
from mnobench.errors import InputError
from mnobench.registry import KINDS, Entry, suggest
from mnobench.results.text import printable
from mnobench.suite.document import read_yaml


def list_entries(
    kind: Annotated[str | None, Argument(help=f"One of: {', '.join(KINDS.values())}.")] = None,
    as_json: AsJson = False,
    plugins: Plugins = None,
) -> None:
    """List the installed data sets, models, bounds and more."""
    registry = registry_with(plugins)
    groups = {
        of: [
            {"kind": of, "name": e.name, "package": e.package, "summary": _summary(e)}
            for e in registry.entries(of)
        ]
        for of in ([_kind(kind)] if kind else KINDS)
    }
    if as_json:
        print(json.dumps([row for rows in groups.values() for row in rows], indent=1))
        return
    blocks = []
    for of, rows in groups.items():
        if rows:
            room = max(30, 94 - sum(max(len(r[k]) for r in rows) for k in ("name", "package")))
            table = [
                (row["name"], row["package"], textwrap.fill(printable(row["summary"]), room))
                for row in rows
            ]
            text = tabulate(table, tablefmt="plain", disable_numparse=True)
            blocks.append(f"{KINDS[of]}\n{textwrap.indent(text, '  ')}")
    print("\n\n".join(blocks))


def _kind(word: str) -> str:
    plain = word.lower().replace("-", "").replace(" ", "")
    plain = {"model": "architecture", "card": "dataset"}.get(plain.removesuffix("s"), plain)
    for singular, plural in KINDS.items():
        if plain in (singular, plural):
            return singular
    hint = suggest(word, KINDS.values()) or f" Expected one of: {', '.join(KINDS.values())}."
    raise InputError(f'there is no kind "{word}".{hint}')


def _summary(entry: Entry) -> str:
    if entry.file is None:
        return entry.summary
    try:
        keys = read_yaml(entry.file)
    except InputError as error:
        return f"unreadable: {error}"
    return str(keys.get("summary") or "").strip() if isinstance(keys, dict) else ""
