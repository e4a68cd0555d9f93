"""The page's glossary, and its descriptions of models and data sets."""

import re
from contextlib import suppress
from typing import Any

import yaml

from mnobench.citations import PAPERS
from mnobench.results.boards import Board, Row
from mnobench.results.components import component_of, find
from mnobench.storage.records import section

_WORDS = {
    "operator": "one member of the family, such as an equation with given coefficients. It maps "
    "an input function u to a solution.",
    "alpha": "the parameters that identify an operator, such as its coefficients.",
    "seed": "one draw of the training data and of the initial weights.",
    "rel_l2": (
        "the norm of the error divided by the norm of the truth, averaged over the test "
        "functions. 0.01 is 1%."
    ),
    "mse": "the mean squared error.",
    "clipped_rel_l2": "the relative L2 error of each function, capped at 1.",
    "clipped_mse": "the mean squared error, for outputs within known limits.",
    "n_alpha": "the number of training operators.",
    "n_u": "the number of input functions for each operator.",
    "n_x": "the number of points at which each solution is known.",
    "holdout": "the bound computed from held-out samples, which training never saw.",
    "vacuous": "a bound is vacuous if it is no better than what holds without any proof.",
    "coarsen": "how many times coarser a classical solver's grid is than the one that made the "
    "data.",
    "folds": "equal parts of the samples, each tested by a fit to the others.",
    **{tag: str(work) for tag, work in PAPERS.items()},
}
# Only the shipped bounds mean these so. Elsewhere they may be the names of a user's parameters.
_OF_BOUNDS = {
    "pf": "the factor by which a deep kernel model's inner layers can enlarge its complexity.",
    "f_L": "the last layer of a deep kernel model.",
    "rho": "a limit on the norm of a kernel model, which measures how rough it is.",
    "sketch": "a small random summary of the training samples, which makes a kernel cheap to fit.",
    "satisfiable": "a sketch is satisfiable if it nearly keeps the lengths of the kernel's leading "
    "directions. The paper's formula is proven only then.",
    "eps": "the accuracy that the theorem asks of the best network in the class.",
}


def words_in(markup: str, assumed: str = "") -> dict[str, str]:
    """The glossary entries for a part of the page, and for what a shipped bound there assumes."""
    return {
        word: meaning
        for words, text in ((_WORDS, re.sub("<[^>]*>", " ", markup)), (_OF_BOUNDS, assumed))
        for word, meaning in words.items()
        if word in text and re.search(rf"(?<!\w){re.escape(word)}s?(?!\w)", text)
    }


def about_model(row: Row) -> str:
    cell = row.cells[0]
    if row.brought:
        return "Trained outside the benchmark."
    own = f"The architecture {cell.architecture}." if cell.architecture else ""
    if not (said := component_of(cell, "architecture", cell.architecture).summary):
        return own or "Its record does not name its architecture."
    return said if row.model == cell.architecture else f"A variant of {cell.architecture}. {said}"


def is_baseline(model: str) -> bool:
    return bool((entry := find("architecture", model)) and entry.baseline)


def about_dataset(board: Board) -> str:
    """Describe a data set by its card's summary, or by its family's if the card was changed."""
    cell, entry = board.cells[0], find("dataset", board.dataset)
    with suppress(OSError, ValueError, yaml.YAMLError):
        card = yaml.safe_load(entry.file.read_text("utf-8-sig")) if entry and entry.file else None
        said = card.pop("summary", "") if isinstance(card, dict) else ""
        if card and said and _agree(card, section(cell.settings, "dataset")):
            return str(said)
    family = f"From the family {cell.family}." if cell.family else ""
    return " ".join(filter(None, [family, component_of(cell, "family", cell.family).summary]))


def _agree(card: dict[str, Any], used: dict[str, Any]) -> bool:
    return all(
        _agree(value, section(used, key)) if isinstance(value, dict) else value == used.get(key)
        for key, value in card.items()
    )
