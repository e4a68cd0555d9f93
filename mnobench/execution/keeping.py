"""Keeps a run's suite and plugin files in its result folder."""

import hashlib
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from mnobench.atomic import write_atomically
from mnobench.errors import InputError
from mnobench.execution.job import Job
from mnobench.execution.options import Options, make_jobs
from mnobench.execution.stages import labels
from mnobench.identity.cache import open_cache
from mnobench.identity.digests import digest
from mnobench.registry import Registry
from mnobench.results.store import read_folders, slug, writing
from mnobench.storage.kept import KeptSuite, cell_tag
from mnobench.storage.records import Record
from mnobench.suite.plan import Plan, SuiteInput, make_plan
from mnobench.suite.portable import Portable

_TAG = 12


def tag_of(job: Job) -> str:
    """The `cell_tag` of the record that a job will give."""
    return cell_tag(Record(**labels(job), dataset_id=job.dataset_id, model_id=job.cell.model.id))


def keep_suite(folder: Path, plan: Plan, tags: Iterable[str]) -> None:
    """Keep a suite as the maker of the cells with these tags. A repeat only renews its date."""
    suite, code = Portable(plan.written), plan.written.plugins
    sums = [(file.name, hashlib.sha256(content).hexdigest()) for file, content in code.items()]
    # A plugin may import another, so they share a folder unless they share a name.
    apart = len({file.name for file in code}) < len(code)
    plugins = {
        f"plugins/{digest(sums, i * apart)[:_TAG]}/{file.name}": content
        for i, (file, content) in enumerate(code.items())
    }
    kept = KeptSuite(
        name=plan.name,
        summary=plan.summary,
        created=datetime.now(UTC),
        cells=sorted(tags),
        plugins=list(plugins),
        files=sorted(suite.files),
        classes=sorted(suite.classes),
        lost=sorted(suite.lost),
    )
    name = f"suites/{slug(plan.name)}.{digest(suite.text, kept.plugins, kept.cells)[:_TAG]}"
    files = plugins | {
        f"{name}.yaml": suite.text.encode(),
        f"{name}.json": kept.model_dump_json(indent=1).encode() + b"\n",
    }
    with writing(folder):
        write_atomically({folder / path: content for path, content in files.items()})


def add_suite(source: SuiteInput, folder: Path) -> int:
    """Keep a suite in a folder that lacks it, without running it, and return the number of cells.

    It is kept only for the records that have the labels and the ids of its cells.
    """
    plan = make_plan(source, Registry.installed())
    with open_cache(lasting=True) as cache:
        planned = set(map(tag_of, make_jobs(plan, Options(), cache)))
    tags = planned & {cell_tag(r) for r in read_folders([folder]) if r.suite == plan.name}
    if not tags:
        raise InputError(f'{folder}: no record has the ids of a cell of the suite "{plan.name}"')
    keep_suite(folder, plan, tags)
    return len(tags)
