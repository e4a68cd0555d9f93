"""`mnobench cache`: show or shrink the cache."""

from typing import Annotated

import typer
from pydantic import ByteSize, TypeAdapter, ValidationError

from mnobench.errors import InputError
from mnobench.results.text import byte_size

_KEY = "[0-9a-f]" * 32


def cache(
    limit: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE", help="Delete the least recently used entries to fit this size."
        ),
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Delete every entry.")] = False,
    clear_solves: Annotated[
        bool, typer.Option("--clear-solves", help="Delete the kept solves of your families too.")
    ] = False,
) -> None:
    """Show the size of the cache, or shrink it.

    The cache holds generated data, trained models and scores. The environment variable
    MNOBENCH_CACHE sets its folder. The solves of your own families are kept apart from it, in
    MNOBENCH_SOLVES.
    """
    from mnobench.identity.cache import STAGES, Cache, default_root, solves_folder

    store = Cache(default_root())
    clear, solves = clear or clear_solves, [*solves_folder().glob(f"{_KEY}/{_KEY}.safetensors")]
    if limit is not None and limit.rstrip()[-1:].isdigit() and limit.strip() != "0":
        raise InputError(f"--limit: expected a unit, as in {limit.strip()}GB")
    if clear or limit is not None:
        try:
            store.trim(0 if clear else TypeAdapter(ByteSize).validate_python(limit))
        except ValidationError:
            raise InputError(f'--limit: expected a size such as 500MB, got "{limit}"') from None
    while clear_solves and solves:
        solves.pop().unlink(missing_ok=True)
    sizes = {stage: [stat.st_size for _, stat in store.files(stage)] for stage in STAGES}
    sizes["total"] = [size for stage in STAGES for size in sizes[stage]]
    print(store.root)
    for stage, entries in sizes.items():
        print(f"  {stage:<12}{len(entries):>8,} entries {byte_size(sum(entries)):>10}")
    if solves:
        print(
            f"{solves_folder()} keeps {byte_size(sum(p.stat().st_size for p in solves))} of solves"
        )
