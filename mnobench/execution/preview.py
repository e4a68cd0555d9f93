"""`mnobench run --dry-run`: lists what a run would do."""

from tabulate import tabulate

from mnobench.api.memory import available_memory
from mnobench.execution import memory
from mnobench.execution.job import Job
from mnobench.execution.options import Options, make_jobs
from mnobench.execution.parents import check_parents
from mnobench.execution.run import output_folder
from mnobench.identity.cache import Cache, open_cache
from mnobench.identity.memo import remembering
from mnobench.registry import Registry
from mnobench.results.text import byte_size, counted, printable
from mnobench.suite.plan import SuiteInput, make_plan


def preview(source: SuiteInput, options: Options) -> None:
    """Print the cells, then refuse a model that is too large or has an unsuitable parent."""
    with open_cache(options.cache) as cache, remembering(cache):
        plan = make_plan(source, Registry.installed(), options.overrides)
        jobs = sorted(make_jobs(plan, options, cache), key=lambda job: job.cell.position)
        states = [_cached(job, cache) for job in jobs]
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
    if not options.scheduler:
        with open_cache(options.cache) as cache:
            memory.refuse_too_large(jobs, needs, cache)
    check_parents(jobs, in_process=options.workers == 0, timeout=plan.timeout)


def _cached(job: Job, cache: Cache) -> str:
    if not cache.has("fits", job.fit_key):
        return "no"
    return "all" if cache.has("cells", job.key) else "fit"
