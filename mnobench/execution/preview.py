"""What a run would do: `--dry-run`."""

from tabulate import tabulate

from mnobench.execution import memory
from mnobench.execution.options import Options, make_jobs
from mnobench.execution.run import open_cache, output_folder, recall
from mnobench.registry import Registry
from mnobench.results.tables import counted
from mnobench.results.text import byte_size, printable
from mnobench.suite.plan import SuiteInput, make_plan


def preview(source: SuiteInput, options: Options) -> None:
    """Print the cells, then refuse the suite just as a run would if one cannot fit."""
    plan = make_plan(source, Registry.installed(), options.overrides)
    with open_cache(options) as cache:
        jobs = sorted(make_jobs(plan, options, cache), key=lambda job: job.cell.position)
        states = [
            "all" if recall(job, cache) else "fit" if cache.get("fits", job.fit_key) else "no"
            for job in jobs
        ]
    needs = memory.footprints(jobs, in_process=options.workers == 0, timeout=plan.timeout)
    rows = [
        (job.cell.dataset.label, job.cell.model.label, job.cell.seed, state, byte_size(need.total))
        for job, state, need in zip(jobs, states, needs, strict=True)
    ]
    print(tabulate(rows, ("data set", "model", "seed", "cached", "memory"), disable_numparse=True))
    print(
        f"\n{counted(len(jobs), 'cell')}, {states.count('all')} cached. "
        f"{byte_size(memory.available())} of memory is available. "
        f"Results would go to {printable(str(output_folder(plan, options)))}."
    )
    if not options.scheduler:
        memory.refuse_too_large(jobs, needs)
