"""Scores a model that was trained outside mnobench, and stores its record."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from mnobench.api import Inputs, NonNegative, Settings, Whole
from mnobench.data.dataset import Dataset, shown_holdouts
from mnobench.errors import InputError
from mnobench.execution.output import leave_page, prepare_folder
from mnobench.execution.recording import new_record
from mnobench.formats.records import Record
from mnobench.identity.cache import Cache, default_root
from mnobench.identity.contents import file_digest
from mnobench.identity.digests import digest
from mnobench.isolation import isolated
from mnobench.registry import Registry
from mnobench.results.store import slug, write_cell
from mnobench.scoring.assessment import assess
from mnobench.scoring.fitted import Fitted
from mnobench.scoring.function import Function, evaluating
from mnobench.scoring.prediction_file import PredictionFile
from mnobench.scoring.predictions import Predictions
from mnobench.suite.exam import Exam, plan_exam
from mnobench.suite.plan import MAX_CELLS
from mnobench.suite.schema import Label
from mnobench.suite.validation import Place, brief, validate

log = logging.getLogger("mnobench")

DEFAULT_BOUNDS = ("holdout",)
_SHOWN = (
    "this program has read the hold-out. The certificate holds only if the model was neither "
    "trained nor selected on those samples"
)


@dataclass(frozen=True, kw_only=True)
class Entry(Settings):
    """The facts that the user states about the model, and the folder for its record."""

    name: Label
    out: Path | None = None
    parameters: Annotated[Whole, Field(lt=2**63)] | None = None
    fit_seconds: NonNegative | None = None


def evaluate_function(
    function: Callable[[Inputs], Any], card: Any, seed: int | None, entry: Any, **keys: Any
) -> Record:
    """Score a prediction function on a card, which may also be given as a `Dataset`.

    `entry` has the keys of an `Entry`, and `keys` are keys of a suite.
    """
    if not callable(function) or isinstance(function, type):
        raise InputError(f"predict: expected a function of `Inputs`, got {brief(function)}")
    entry = validate(Entry, entry, Place(""))
    if isinstance(card, Dataset):
        if seed not in (None, card.seed):
            raise InputError(f"seed: the data set has the seed {card.seed}, got {brief(seed)}")
        card.watch.check_data()
        card, seed = card.spec, card.seed
    exam = plan_exam(card, 0 if seed is None else seed, **keys)
    dataset = _open(exam)
    shown = [_SHOWN] if (dataset.id, exam.seed) in shown_holdouts else []
    with evaluating(function):
        record = _enter(Function(function, dataset), dataset, exam, entry, warnings=shown)
    failures = [f"{b.name} failed: {b.reason}" for b in record.bounds if b.status == "failed"]
    for warning in (*record.warnings, *failures):  # no leaderboard is printed to show them
        log.warning("%s: %s", entry.name, warning)
    return record


def score_file(path: Path, exam: Exam, entry: Any) -> Record:
    entry = validate(Entry, entry, Place(""))
    file, dataset = PredictionFile(path, Registry.installed()), _open(exam)
    with isolated():
        predictions = Predictions(file, dataset)
    source = {"name": path.name, "sha256": file_digest(path, Cache(default_root()))}
    return _enter(predictions, dataset, exam, entry, settings={"predictions": source})


def _open(exam: Exam) -> Dataset:
    return Dataset.open(exam.dataset, exam.seed, Cache(default_root()), parts=exam.parts)


def _enter(fitted: Fitted, dataset: Dataset, exam: Exam, entry: Entry, **fields: Any) -> Record:
    scores = assess(fitted, dataset, exam)
    scores["warnings"] += fields.pop("warnings", [])
    dataset.watch.check_data()
    record = new_record(
        exam,
        dataset.watch.needs,
        machine={},
        changed=dataset.watch.changed,
        dataset=exam.dataset.label,
        model=entry.name,
        model_id=digest("brought"),
        brought=True,
        seed=exam.seed,
        position=MAX_CELLS,  # after the cells of any run in the same folder
        rank_by=exam.rank_by,
        parameters=entry.parameters,
        fit_seconds=entry.fit_seconds,
        **scores,
        **fields,
    )
    out = entry.out or Path("results", slug(entry.name))
    prepare_folder(out)
    record = write_cell(out, record, None)
    leave_page(out)
    return record
