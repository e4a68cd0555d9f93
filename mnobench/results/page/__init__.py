"""Renders the report as one self-contained HTML page."""

import base64
import hashlib
import zlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pydantic_core import to_json

from mnobench.results import captions
from mnobench.results.boards import Board
from mnobench.results.bounds.tables import bound_notes
from mnobench.results.figures import curves, groups
from mnobench.results.figures.bounds import bound_figures
from mnobench.results.figures.chart import styles
from mnobench.results.figures.examples import example_figures
from mnobench.results.methods import methods
from mnobench.results.page import glossary, summary, tables
from mnobench.results.page.bounds import bound_sections
from mnobench.results.page.library import chart_library
from mnobench.results.scaling.fitted import fitted_sweeps, law_table, slope_table
from mnobench.results.store import slug
from mnobench.results.studies.ablations import dataset_ablations, model_ablations
from mnobench.results.studies.choosing import choosing_table
from mnobench.results.studies.costs import cost_table
from mnobench.results.studies.payback import payback_table, solver_overview
from mnobench.results.studies.physics import physics_table
from mnobench.results.studies.robustness import robustness_table
from mnobench.results.studies.transfer import transfer_tables
from mnobench.results.studies.trials import trial_tables
from mnobench.results.tables.latex import as_latex
from mnobench.results.tables.layout import Table, as_csv, rows_as_csv
from mnobench.results.tables.leaderboard import notes
from mnobench.results.tables.pivot import Pivot
from mnobench.results.tables.published import published_overview, published_table
from mnobench.results.tables.ranks import rank_lines
from mnobench.results.text import counted, printable
from mnobench.results.uncertainty.differences import describe_test

# What the templates may call.
_FUNCTIONS = (
    *(captions.budget, notes, rank_lines, bound_notes, bound_sections),
    *(dataset_ablations, model_ablations, transfer_tables, trial_tables),
    *(fitted_sweeps, law_table, payback_table, published_table, methods),
    *(published_overview, solver_overview, choosing_table, slope_table),
    *(cost_table, physics_table, robustness_table),
    *(groups.result_figures, groups.study_figures, bound_figures, example_figures),
    *(curves.failed_curve, curves.training_curves),
    *(summary.headline, summary.problems, summary.provenance, summary.settings),
    *(tables.anchor, tables.board_legend, tables.board_table, tables.metric_table),
    *(describe_test, tables.overview, tables.side_by_side, tables.sort_keys),
    *(glossary.about_dataset, glossary.about_model, glossary.is_baseline, glossary.words_in),
    *(as_csv, as_latex, rows_as_csv, counted, slug),
)


def _finalize(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _packed(value: Any) -> Markup:
    """Compress and Base64-encode data for the page's script, so that no label is read as markup."""
    if not isinstance(value, bytes):
        value = value.encode() if isinstance(value, str) else to_json(value)
    return Markup(base64.b64encode(zlib.compress(value)).decode())


def _text(name: str) -> Markup:
    return Markup((files(__name__) / "templates" / name).read_text("utf-8"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["packed"] = _packed
    environment.tests["pictured"] = lambda row: any(cell.examples for cell in row.cells)
    environment.globals |= {function.__name__: function for function in _FUNCTIONS}
    environment.globals["style"] = _text("page.css")
    return environment


def _page(template: str, scripts: Sequence[str], **values: Any) -> str:
    """Render a template as ASCII, which survives being redirected under any terminal encoding."""
    digests = (base64.b64encode(hashlib.sha256(text.encode()).digest()) for text in scripts)
    allowed = " ".join(f"'sha256-{d.decode()}'" for d in digests)  # the only scripts that may run
    page = _environment().get_template(template)
    text = page.render(scripts=[*map(Markup, scripts)], allowed=Markup(allowed), **values)
    return text.encode("ascii", "xmlcharrefreplace").decode() + "\n"


def as_html(boards: Sequence[Board]) -> str:
    pivot = Pivot(boards)
    return _page(
        "page.html.jinja",
        [chart_library(), *map(_text, ("tables.js", "charts.js", "versus.js", "page.js"))],
        boards=boards,
        pivot=pivot,
        contest=Pivot([*map(tables.without_solvers, boards)]),
        cells=[cell for board in boards for cell in board.cells],
        styles=styles(pivot.models),
    )


def tables_as_html(shown: Sequence[Table]) -> str:
    return _page("tables.html.jinja", [_text("tables.js")], tables=shown)
