"""Scores a model that was trained outside mnobench, and stores its record."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from mnobench.api import Inputs, NonNegative, Settings, Whole
from mnobench.data.dataset import Dataset, shown_holdouts
from mnobench.errors import InputError, NotApplicable
from mnobench.execution.output import leave_page, prepare_folder
from mnobench.execution.recording import new_record
from mnobench.identity.cache import Cache, default_root
from mnobench.identity.contents import file_digest
from mnobench.identity.digests import digest
from mnobench.isolation import isolated
from mnobench.registry import Registry
from mnobench.results.store import slug, write_cell
from mnobench.scoring.assessment import assess
from mnobench.scoring.fitted import Fitted
from mnobench.scoring.function import Function, evaluating, saved_model_of
from mnobench.scoring.prediction_file import PredictionFile
from mnobench.scoring.predictions import Predictions
from mnobench.storage.records import Record
from mnobench.suite.exam import Exam, plan_exam
from mnobench.suite.plan import MAX_CELLS
from mnobench.suite.schema import Label, TrainedOn
from mnobench.suite.validation import Place, brief, validate

log = logging.getLogger("mnobench")

DEFAULT_BOUNDS = ("holdout",)
_ASK_TRAINED_ON = (
    "{0}: mnobench splits this file itself, so it must know which samples the model has seen. Say "
    "{1}train{2} if it has seen only this card's splits `train` and `validation`, or {1}nothing{2} "
    "if it has seen no sample of these files. If you split the file in your own way, neither is "
    "true: give a card only the samples that the model has not seen, by `slice` or in a file of "
    "their own"
)


@dataclass(frozen=True, kw_only=True)
class OutsideModel(Settings):
    """The facts that the user states about the model, and the folder for its record."""

    name: Label
    out: Path | None = None
    parameters: Annotated[Whole, Field(lt=2**63)] | None = None
    fit_seconds: NonNegative | None = None
    trained_on: TrainedOn | None = None


def evaluate_function(
    function: Callable[[Inputs], Any], card: Any, seed: int | None, entry: Any, **keys: Any
) -> Record:
    """Score a prediction function on a card, which may also be given as a `Dataset`.

    `entry` has the keys of an `OutsideModel`, and `keys` are keys of a suite.
    """
    if not callable(function) or isinstance(function, type):
        raise InputError(f"predict: expected a function of `Inputs`, got {brief(function)}")
    entry = validate(OutsideModel, entry, Place(""))
    known = isinstance(card, Dataset) and "train" in card.handed_out
    if isinstance(card, Dataset):
        if seed not in (None, card.seed):
            raise InputError(f"seed: the data set has the seed {card.seed}, got {brief(seed)}")
        card.watch.check_data()
        card, seed = card.spec, card.seed
    exam = plan_exam(card, 0 if seed is None else seed, **keys)
    dataset = _open(exam)
    if saved := saved_model_of(function):
        known = dataset.recognises(saved._seen)
    question = _ASK_TRAINED_ON.format("trained_on", 'trained_on="', '"')
    _require_training(dataset, entry, question, known=known)
    if (dataset.id, exam.seed) in shown_holdouts and exam.dataset.endless:
        dataset.holdout_seed = exam.seed ^ 2**31
    with evaluating(function):
        record = _score(Function(function, dataset), dataset, exam, entry)
    failures = [f"{b.name} failed: {b.reason}" for b in record.bounds if b.status == "failed"]
    for warning in (*record.warnings, *failures):  # no leaderboard is printed to show them
        log.warning("%s: %s", entry.name, warning)
    return record


def score_file(path: Path, exam: Exam, entry: Any, registry: Registry) -> Record:
    entry = validate(OutsideModel, entry, Place(""))
    file, dataset = PredictionFile(path, registry), _open(exam)
    question = _ASK_TRAINED_ON.format(path, "`--trained-on ", "`")
    _require_training(dataset, entry, question, known=file.has_header)
    with isolated():
        predictions = Predictions(file, dataset)
    source = {"name": path.name, "sha256": file_digest(path, Cache(default_root()))}
    source |= {"reader": str(file.reader)} if file.reader.part.foreign else {}
    return _score(predictions, dataset, exam, entry, settings={"predictions": source})


def _require_training(dataset: Dataset, entry: OutsideModel, question: str, *, known: bool) -> None:
    if dataset.spec.family.component.cuts_own_splits() and not (known or entry.trained_on):
        raise InputError(question)


def _open(exam: Exam) -> Dataset:
    return Dataset.open(exam.dataset, exam.seed, Cache(default_root()), parts=exam.parts)


def _score(
    fitted: Fitted, dataset: Dataset, exam: Exam, entry: OutsideModel, **fields: Any
) -> Record:
    try:
        scores = assess(fitted, dataset, exam)
    except NotApplicable as reason:
        raise InputError(f"{entry.name}: {reason}") from None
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
