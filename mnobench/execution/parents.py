"""Refuses a `start_from` whose weights would not fit, before the parent is trained."""

from collections.abc import Sequence
from dataclasses import replace

from mnobench.api import Architecture
from mnobench.errors import InputError, left_to_the_cell
from mnobench.execution.building import builder
from mnobench.execution.job import Job
from mnobench.fitting.assembly import Assembly
from mnobench.fitting.saved import restore_weights
from mnobench.fitting.sizing import sized
from mnobench.identity.digests import digest
from mnobench.storage.models import encode_model
from mnobench.transfer.inheritance import Inheritance


def check_parents(jobs: Sequence[Job], *, in_process: bool, timeout: float | None) -> None:
    """Load each parent's weights into its child. An untrained model stands in for a parent cell."""
    children = {(j.cell.model.id, id(j.cell.dataset.family)): j for j in jobs if j.cell.parent}
    with builder(in_process=in_process, timeout=timeout) as call:
        for job in children.values():
            call(_check, job)


def _check(job: Job) -> None:
    dataset = job.cell.dataset
    if dataset.card.n_x:  # the model's output nodes are then known only once the data are drawn
        return
    with left_to_the_cell():
        for parent in _parents(job):
            for architecture in _architectures(job, parent):
                try:
                    restore_weights(architecture, dataset.problem, parent.weights)
                except RuntimeError as error:  # torch names each tensor with both its shapes
                    fault = " ".join("".join(str(error).splitlines()[1:2]).split())
                    raise InputError(
                        f"start_from: the weights of {parent.name} do not fit this model: {fault} "
                        "Leave out the settings that change its size, and it takes the parent's."
                    ) from None


def _parents(job: Job) -> list[Inheritance]:
    """The parent's file, or an untrained model for each outcome that its search can have."""
    if isinstance(saved := job.cell.parent, Inheritance):
        return [replace(saved)]  # the cell's own copy stays undecoded
    if job.parent is None:
        return []
    cell, found = job.parent.cell, []
    problem = cell.dataset.problem
    grandparents: list[Inheritance | None] = [*_parents(job.parent)] or [None]
    options = {digest(a): a for older in grandparents for a in _architectures(job.parent, older)}
    for architecture in options.values():
        weights = encode_model(
            Assembly(architecture, problem).build(), "", architecture, problem, {}
        )
        restore_weights(architecture, problem, weights)  # if this fails, it cannot stand in
        found.append(Inheritance(cell.name, weights))
    return found


def _architectures(job: Job, parent: Inheritance | None) -> list[Architecture]:
    """The distinct settings among a job's trials, after resizing or inheriting."""
    entrant = parent.settle(job.cell.model) if parent else job.cell.model
    distinct = {digest(each.architecture): i for i, each in enumerate(entrant.candidates)}
    return [sized(entrant, i, job.cell.dataset.problem).architecture for i in distinct.values()]
