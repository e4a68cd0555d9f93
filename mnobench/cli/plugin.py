"""`mnobench plugin`: create a plugin package, or run the conformance checks."""

import itertools
import textwrap
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from mnobench.cli.options import Plugins
from mnobench.errors import InputError
from mnobench.results.text import printable


def register(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
    group.command(epilog="Example: mnobench plugin new my-plugin --kind architecture")(new)
    group.command(epilog="Example: mnobench plugin check my-plugin")(check)
    example = "Example: mnobench plugin new my-plugin"
    app.add_typer(
        group, name="plugin", help="Create a plugin package, or check one.", epilog=example
    )


def new(
    name: Annotated[str, Argument(help="The name of the package, and of its new folder.")],
    kinds: Annotated[
        list[str] | None,
        Option(
            "--kind",
            metavar="KIND",
            help="Include only this kind: family, architecture, bound, card, metric, loss, "
            "optimizer or reader; repeatable. [default: the first four]",
        ),
    ] = None,
    parent: Annotated[
        Path, Option("--dir", metavar="DIR", help="Where to create the folder.")
    ] = Path(),
) -> None:
    """Create a working plugin package, with tests and a CI workflow."""
    from mnobench.scaffold import write_plugin

    print(write_plugin(name, parent, kinds or ()), end="")


def check(
    package: Annotated[str, Argument(help="An installed package, or a .py file.")],
    only: Annotated[
        list[str] | None, Option(metavar="NAME", help="Check only this component; repeatable.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME.KEY=VALUE", help="Give a component a setting; repeatable."),
    ] = None,
    dataset: Annotated[
        str | None,
        Option(metavar="NAME", help="Test models on this card instead of the built-in problems."),
    ] = None,
    operators: Annotated[
        int,
        Option(
            min=1,
            max=100_000,
            metavar="N",
            help="The number of operators drawn to test a family's `sup`.",
        ),
    ] = 32,
    files: Annotated[
        list[Path] | None,
        Option("--file", metavar="FILE", help="Try readers on this data file; repeatable."),
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Check that a plugin's components keep their contracts.

    Each failure says what to change. The exit status is 1 if any check fails.
    """
    from mnobench.suite.overrides import parse_assignment, put
    from mnobench.testing import checks

    settings: dict[str, Any] = {}
    for assignment in assignments or ():
        path, value = parse_assignment(assignment, "file.path=data.npz")
        if len(path) < 2 and not isinstance(value, dict):
            raise InputError(f"--set {assignment}: expected NAME.KEY=VALUE")
        put(settings, path, value)
    found = checks(
        package,
        only=only or (),
        settings=settings,
        dataset=dataset,
        operators=operators,
        plugins=plugins or (),
        files=files or (),
    )

    counts: Counter[str] = Counter()
    for (kind, component), group in itertools.groupby(found, lambda c: (c.kind, c.component)):
        verdicts = {each.name: each.verdict() for each in group}
        counts.update(verdict.status for verdict in verdicts.values())
        passed = [name for name, verdict in verdicts.items() if verdict.status == "ok"]
        lines = [f"ok       {', '.join(passed)}"] if passed else []
        for verdict in dict.fromkeys(v for v in verdicts.values() if v.status != "ok"):
            names = ", ".join(name for name in verdicts if verdicts[name] == verdict)
            status = "FAILED" if verdict.status == "failed" else "skipped"
            lines.append(f"{status:<9}{names}: {verdict}")
        indents = {"initial_indent": "  ", "subsequent_indent": " " * 11}
        body = (textwrap.fill(printable(line), 100, **indents) for line in lines)  # type: ignore[arg-type]
        print(printable(f"{kind} {component}"), *body, sep="\n", flush=True)
    print(f"\n{counts['ok']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    if counts["failed"]:
        raise typer.Exit(1)
