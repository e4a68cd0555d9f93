"""`mnobench run --dry-run`: lists what a run would do."""

from tabulate import tabulate

from mnobench.api.memory import available_memory
from mnobench.data.dataset import SPLITS
from mnobench.data.drawing import Drawer
from mnobench.errors import left_to_the_cell
from mnobench.execution import memory
from mnobench.execution.job import Job
from mnobench.execution.options import Options, make_jobs
from mnobench.execution.parents import check_parents
from mnobench.execution.run import output_folder
from mnobench.identity.cache import Cache, open_cache
from mnobench.identity.memo import remembering
from mnobench.identity.watch import Watch
from mnobench.registry import Registry
from mnobench.results.text import byte_size, counted, printable
from mnobench.suite.plan import SuiteInput, make_plan


def preview(source: SuiteInput, options: Options) -> None:
    """Print the cells, then refuse a model that is too large or has an unsuitable parent."""
    with open_cache(options.cache) as cache, remembering(cache):
        plan = make_plan(source, Registry.installed(), options.overrides)
        jobs = sorted(make_jobs(plan, options, cache), key=lambda job: job.cell.position)
        states = [_cached(job, cache) for job in jobs]
        solves = _solves([job for job in jobs if not cache.has("cells", job.key)], cache)
    needs = memory.footprints(jobs, in_process=options.workers == 0, timeout=plan.timeout)
    table = {
        "data set": [job.cell.dataset.label for job in jobs],
        "model": [job.cell.model.label for job in jobs],
        "seed": [job.cell.seed for job in jobs],
        "cached": states,
        "memory": [byte_size(need.total) for need in needs],
    }
    if any(need.disk for need in needs):
        table["disk"] = [byte_size(need.disk) for need in needs]
    print(tabulate(table, "keys", disable_numparse=True))
    print(
        f"\n{counted(len(jobs), 'cell')}, {states.count('all')} cached. "
        f"{byte_size(available_memory())} of memory is available. "
        f"Results would go to {printable(str(output_folder(plan, options)))}."
    )
    for label, unsolved in solves.items():
        print(
            f"{printable(label)} needs {counted(len(unsolved), 'new solve')}, and more if any fail."
        )
    if not options.scheduler:
        with open_cache(options.cache) as cache:
            memory.refuse_too_large(jobs, needs, cache)
    check_parents(jobs, in_process=options.workers == 0, timeout=plan.timeout)


def _solves(jobs: list[Job], cache: Cache) -> dict[str, set[str]]:
    """The functions that each user's family must still solve, for its five splits."""
    found, asked = dict[str, set[str]](), set[object]()
    for job in jobs:
        spec, bounded = job.cell.dataset, bool(job.cell.bounds)
        if (key := (job.dataset_id, job.cell.seed, bounded)) not in asked:
            asked.add(key)
            requests = [spec.request(s, job.cell.seed) for s in SPLITS if s != "holdout" or bounded]
            with left_to_the_cell():
                unsolved = Drawer(spec, Watch(job.needs, [spec.family], cache), None).unsolved(
                    requests
                )
                if unsolved is not None:
                    found.setdefault(spec.family.name, set()).update(unsolved)
    return found


def _cached(job: Job, cache: Cache) -> str:
    if not cache.has("fits", job.fit_key):
        return "no"
    return "all" if cache.has("cells", job.key) else "fit"
