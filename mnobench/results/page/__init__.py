"""The report as one HTML page that loads nothing from anywhere."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from mnobench.results import bound_tables, rank_tables, tables
from mnobench.results.figures.curves import training_curves
from mnobench.results.figures.examples import example_figures
from mnobench.results.figures.save import model_colours
from mnobench.results.figures.strips import bound_figures, errors_figure
from mnobench.results.figures.sweeps import sweep_figures
from mnobench.results.figures.tradeoff import tradeoffs
from mnobench.results.leaderboard import Board
from mnobench.results.page import facts, standings
from mnobench.results.published import published
from mnobench.results.text import number, printable
from mnobench.results.verdict import verdict

# What the template may call.
_FUNCTIONS = (
    *(tables.budget, tables.counted, tables.notes, tables.row_fields, tables.legend, published),
    *(tables.own_column, rank_tables.proven_ranks, rank_tables.rank_lines),
    *(bound_tables.assumptions, bound_tables.bound_fields, bound_tables.bound_notes),
    *(bound_tables.terms, verdict, bound_tables.worst_bounds),
    *(bound_figures, errors_figure, example_figures, sweep_figures, tradeoffs, training_curves),
    *(facts.headline, facts.problems, facts.provenance, facts.settings),
    *(standings.interval_scale, standings.interval_svg, standings.metric_table, standings.overview),
)


def _finalize(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(__name__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    folder = files(__name__) / "templates"
    script = (folder / "page.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.filters["number"] = number
    environment.tests["companion"] = lambda figure: ":" in figure.title
    environment.tests["pictured"] = lambda row: any(cell.examples for cell in row.cells)
    environment.globals |= {function.__name__: function for function in _FUNCTIONS} | {
        "style": Markup((folder / "page.css").read_text("utf-8")),
        "script": Markup(script),
        "script_hash": f"sha256-{digest}",  # the browser runs this script and no other
        "bound_legend": bound_tables.BOUND_LEGEND,
    }
    return environment.get_template("page.html.jinja")


def as_html(boards: Sequence[Board]) -> str:
    """In ASCII, so that it survives any terminal's encoding on its way to a file."""
    page = _template().render(
        boards=boards,
        cells=[cell for board in boards for cell in board.cells],
        colours=model_colours(boards),
    )
    return page.encode("ascii", "xmlcharrefreplace").decode() + "\n"
