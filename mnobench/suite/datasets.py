"""Sets up the family and the task of each of a suite's `datasets`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from mnobench.api import Draw, Family, GeneratedFamily, Interpolator, Problem
from mnobench.api.moves import Moves
from mnobench.errors import InputError, MnobenchError
from mnobench.identity.component import Part
from mnobench.identity.digests import digest
from mnobench.registry import Registry
from mnobench.suite.cards import CardSweep
from mnobench.suite.configure import configure
from mnobench.suite.dataset_spec import DatasetSpec, is_generated
from mnobench.suite.schema import SWEEPS, Card
from mnobench.suite.validation import validate
from mnobench.tasks.base import Sampling, tasks_asked_by, without_unasked_tasks


def resolve_datasets(registry: Registry, entry: CardSweep) -> Iterator[DatasetSpec]:
    """The data sets of one entry of a suite: one for each point of its sweep."""
    points = [(point, validate(Card, point.keys, entry.place)) for point in entry.points()]
    known: dict[str, DatasetSpec] = {}  # points that differ only in sizes share a family
    for point, card in points:
        others = {key: value for key, value in point.values.items() if key not in SWEEPS}
        if (key := digest(others)) not in known:
            known[key] = _set_up(registry, card, entry)
        own = known[key]
        name = card.name or own.family.name
        card = replace(card, name=name, family=own.family.name, settings=own.card.settings)
        point = replace(point, name=name, values=point.as_read(vars(card)))
        dataset = replace(own, label=point.label, card=card, point=point if others else None)
        with entry.place.blamed():
            if card.choose != "random":
                _check_choice(dataset)
            _check_sizes(dataset)
        yield dataset


def _set_up(registry: Registry, card: Card, entry: CardSweep) -> DatasetSpec:
    family = configure(registry, "family", card.family, card.settings, entry.settings_place)
    settings, tasks = family.settings, tasks_asked_by(card)
    with (entry.settings_place / "settings").blamed(), setting_up(family):
        for task in tasks.values():
            family = replace(family, component=task.family(card, family.component))
        if card.folds:
            with (entry.place / "folds").blamed():
                family = replace(family, component=family.component.for_folds())
        source = without_unasked_tasks(_problem(family), card)
    with entry.place.blamed():
        source = _with_groups(source, card)
    with (entry.place / "symmetries").blamed():
        problem = source = _with_symmetries(source, card)
    samplings: list[Sampling] = []
    for key, task in tasks.items():
        with (entry.place / key).blamed(), setting_up(family):
            own = task.plan(card, family.component, problem, samplings, is_generated(family))
            problem, samplings = own.problem(problem), [*samplings, own]
    with (entry.place / "test_grids").blamed(), setting_up(family):
        other_grids = all(sampling.other_grids for sampling in samplings)
        finer = _finer(family, source, card) if other_grids else {}
    return DatasetSpec(
        label="",
        card=replace(card, settings=settings),
        family=family,
        source=source,
        problem=problem if card.choose == "random" else replace(problem, iid_training=False),
        place=entry.place,
        samplings=tuple(samplings),
        finer=finer,
    )


@contextmanager
def setting_up(family: Part[Family]) -> Iterator[None]:
    """Run a family's code, and turn any error in it into an `InputError`."""
    try:
        with family.guarded():
            yield
    except MnobenchError:
        raise
    except (Exception, SystemExit) as error:  # a size beyond all memory, or a fault in a plugin
        reason = f"{type(error).__name__}: {error}".splitlines()[0]
        raise InputError(f'the family "{family.name}" cannot be set up: {reason}') from error


def _problem(family: Part[Family]) -> Problem:
    if not isinstance(problem := family.component.problem(), Problem):
        raise InputError(f'`problem` of the family "{family.name}" must return a Problem')
    return problem


def _finer(
    family: Part[Family], problem: Problem, card: Card
) -> dict[int, tuple[Part[Family], Problem]]:
    """The family and its problem at each further test resolution."""
    found = {}
    for nodes in sorted({*(card.test_grids or ()), *family.component.own_resolutions()}):
        try:
            part = replace(family, component=family.component.at_resolution(nodes))
        except ValueError as error:
            raise InputError(f"at {nodes:,} nodes: {error}") from None
        found[nodes] = part, without_unasked_tasks(_problem(part), card)
        if family.package != "mnobench":
            _require_same_functions(family.component, problem, part.component, found[nodes][1])
    return found


def _require_same_functions(first: Family, own: Problem, second: Family, other: Problem) -> None:
    """Raise `InputError` if the inputs u differ between two resolutions of a family.

    That happens, for instance, if its sampler draws one random number for each sensor.
    """
    if own.u.points is None or other.u.points is None:
        return
    request = Draw(split="test", n_alpha=min(4, first.size("test") or 4), n_u=1)
    (coarse, few), (fine, many) = sorted(
        ((own.u, first.draw(request)), (other.u, second.draw(request))), key=lambda p: p[0].size
    )
    assert coarse.points is not None
    u = few.inputs.u
    if (Interpolator(fine)(many.inputs.u, coarse.points[None, None]) - u).norm() > 0.5 * u.norm():
        raise InputError(
            "the family draws other functions at another resolution. Let `sample_u` return "
            "functions, and not values at the sensors"
        )


def _with_groups(problem: Problem, card: Card) -> Problem:
    """The problem with the card's `groups`, which replace those of the family."""
    if card.groups is not None:
        problem = replace(problem, groups=card.groups or None)
    names = problem.alpha.names
    for group, intervals in (problem.groups or {}).items():
        if unknown := [name for name in intervals if name not in problem.alpha.numbers]:
            known = f"It has {', '.join(names[:20])}" if names else "There is only one operator"
            raise InputError(f'groups.{group}: alpha has no parameter "{unknown[0]}". {known}')
    return problem


def _with_symmetries(problem: Problem, card: Card) -> Problem:
    """The problem with the card's `symmetries`, which replace those of the family."""
    if card.symmetries is None:
        return problem
    problem = replace(problem, symmetries=card.symmetries)
    return problem if Moves(problem).generators else replace(problem, symmetries=None)


def _check_sizes(dataset: DatasetSpec) -> None:
    family, card, v = dataset.family.component, dataset.card, dataset.problem.v
    available = family.size("train")
    if available is not None and (card.n_alpha or 0) > available:
        raise InputError(
            f"n_alpha is {card.n_alpha}, but there are {available} training {dataset.problem.unit}s"
        )
    for split in ("train", "validation", "test"):
        if family.size(split) == 0:
            raise InputError(f"the {split} split is empty")
    if (
        dataset.generated
        and dataset.source.parametric
        and max(card.n_u or 1, card.n_u_test or 1) > 1
    ):
        raise InputError("n_u, n_u_test: with parameters only, an operator has just one function")
    if card.folds:
        draws = len(family.related_rows(dataset.requests["train"]).unique())
        if draws < 2 * card.folds:
            raise InputError(f"folds: needs {2 * card.folds} separate draws, and there are {draws}")
    if (v.most or v.areas) and (card.n_x or card.points != "shared"):
        raise InputError(
            "n_x, points: a mesh is used whole. `training.batch_n_x` limits the points of a step"
        )
    free_points = len(v.axes) == 1 and dataset.generated and not getattr(family, "nodes_only", True)
    bounded = card.points == "shared" and v.points is not None and not free_points
    if bounded and (card.n_x or 0) > v.size:
        raise InputError(f"n_x is {card.n_x}, but the targets have only {v.size} points")


def _check_choice(dataset: DatasetSpec) -> None:
    family, count = dataset.family.component, dataset.request("train", 0).n_alpha
    alpha, v = dataset.source.alpha, dataset.source.v
    if not alpha.channels or dataset.source.unit != "operator":
        raise InputError("choose: needs an alpha that varies, and a split by operator")
    if family.size("train") is None and not isinstance(family, GeneratedFamily):
        raise InputError("choose: this family cannot list its operators without solving them")
    if dataset.card.choose == "disagreement" and v.axes and v.points is None:
        raise InputError(
            "choose: `disagreement` needs the same nodes for all functions. Use `spread`"
        )
    if dataset.pool <= count:
        raise InputError(
            f"choose: a pool of {dataset.pool:,} operators leaves no choice of {count:,}. Lower "
            "`n_alpha`, or raise `n_pool`"
        )
