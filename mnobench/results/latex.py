"""The leaderboard as booktabs tables, to `\\input` into a paper."""

import re
from collections.abc import Sequence

from mnobench.results.leaderboard import Board
from mnobench.results.published import published
from mnobench.results.store import slug
from mnobench.results.tables import alignment, columns, heading, legend, notes
from mnobench.results.text import latex, number


def as_latex(boards: Sequence[Board]) -> str:
    return "\n\n".join(["% Needs \\usepackage{booktabs}.", *map(_table, boards)]) + "\n"


def _figure(text: str) -> str:
    """A number of ours, with its power of ten set as mathematics."""
    text = re.sub(r"10\^(\S+)", r"$10^{\1}$", text)
    text = re.sub(r"([\d.]+)e\+?(-?)0*(\d+)", r"\1$\\times10^{\2\3}$", text)
    return "--" if text == "-" else re.sub("^-", "$-$", text)


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _table(board: Board) -> str:
    table = columns(board)
    shown = [[*map(latex if name == "model" else _figure, texts)] for name, texts in table.items()]
    body, below = [_line(cells) for cells in zip(*shown, strict=True)], [*notes(board)]
    if quoted := published(board):
        body += [r"\midrule", rf"\multicolumn{{{len(table)}}}{{@{{}}l}}{{\emph{{Published}}}} \\"]
        body += [
            _line(["", latex(name), _figure(number(value)), *[""] * (len(table) - 3)])
            for name, value in quoted.ranking(board.metric)
        ]
        below.insert(0, f"Published, not run here: {quoted.credit}")
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{2.5pt}",
            rf"\caption{{{latex(heading(board))}.}}\smallskip",
            rf"\label{{tab:{slug(board.dataset).replace('~', ':')}}}",
            r"\begin{tabular}{@{}" + "".join(side[0] for side in alignment(table)) + "@{}}",
            r"\toprule",
            _line([r"$\pm$" if name == "+/-" else latex(name) for name in table]),
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}",
            r"\par\smallskip\raggedright\scriptsize",
            *(rf"{latex(line)}\par" for line in (*below, *legend([board]))),
            r"\end{table}",
        ]
    )
