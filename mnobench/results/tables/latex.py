"""Writes tables as LaTeX with booktabs, for a paper to include."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence

from mnobench.results.tables.layout import Table, Value, stacked
from mnobench.results.text import latex, latex_prose

# A page of a 10 pt `article`: its width in points, and its rows in \footnotesize.
_TEXT_WIDTH, _MOST_ROWS = 345, 50
_PADDING = 5
_SIZES = {"footnotesize": 1.0, "scriptsize": 0.9}  # the relative width of their letters
_LONGEST_LABEL = 130
_NOTE_LINE = 90  # characters in a line of notes


def as_latex(tables: Iterable[Table]) -> str:
    floats = (text for table in tables for text in _floats(table))
    return "\n\n".join(["% Needs \\usepackage{booktabs}.", *floats]) + "\n"


def _value(value: Value | str) -> str:
    if isinstance(value, str):
        return r"$\pm$" if value == "+/-" else latex(value)
    text = latex(value.text).replace(" +/- ", r"$\,\pm\,$")
    text = re.sub(r"10\\textasciicircum\{\}(-?[\d.]+)", r"$10^{\1}$", text)
    text = re.sub(r"([\d.]+)e\+?(-?)0*(\d+)", r"\1$\\times10^{\2\3}$", text)
    text = "--" if text == "-" else re.sub(r"(^| )-(?=\d)", r"\1$-$", text)
    text = rf"{{\bfseries\boldmath {text}}}" if value.bold else text
    mark = latex(value.mark.strip()).replace(latex("~"), r"$\sim$")  # a raised tilde is too faint
    return text + (rf"\textsuperscript{{{mark}}}" if mark else "")


def _width(value: Value | str) -> float:
    """Estimate the typeset width in points, erring on the wide side."""
    text = str(value)
    if isinstance(value, Value):
        text = re.sub(r"e([+-])0?(?=\d)", r"000\1", text.replace(" +/- ", "00."))
    letters = (
        2.6 if c in ".,'iljt-! []()" else 7.2 if c in "mw%@=+" or not c.isascii() else 4.4
        for c in (c if not c.isupper() else "m" for c in text)
    )
    return sum(letters) * (1.15 if isinstance(value, Value) and value.bold else 1)


def _tabular(
    table: Table, rows: Sequence[Sequence[Value | str]], part: Sequence[int], widths: list[float]
) -> str:
    def line(row: Sequence[Value | str]) -> str:
        return " & ".join(_value(row[i]) for i in part) + r" \\"

    def heading(column: int) -> str:
        first, *second = map(_value, stacked(table.header[column]))
        if not second or widths[column] > _LONGEST_LABEL:
            return _value(table.header[column])
        return rf"\shortstack[{side(column)}]{{{first}\\{second[0]}}}"

    def side(column: int) -> str:
        wrapped = widths[column] > _LONGEST_LABEL
        return f"p{{{_LONGEST_LABEL}pt}}" if wrapped else table.side(column)[0]

    begin = r"\begin{tabular}{@{}" + "".join(map(side, part)) + "@{}}"
    header = " & ".join(map(heading, part)) + r" \\"
    lines = [r"\toprule", header, r"\midrule", *map(line, rows), r"\bottomrule"]
    return "\n".join([begin, *lines, r"\end{tabular}"])


def _floats(table: Table) -> Iterator[str]:
    """Yield a float for each page. A wide table is set smaller, or cut into stacked parts."""
    widths = [
        max(map(_width, (*stacked(heading), *entries)))
        for heading, *entries in zip(table.header, *table.rows, strict=True)
    ]
    cuts = {
        size: table.parts(
            [min(scale * width, _LONGEST_LABEL) + _PADDING for width in widths],
            _TEXT_WIDTH + _PADDING,
        )
        for size, scale in _SIZES.items()
    }
    size, parts = min(cuts.items(), key=lambda cut: len(cut[1]))
    words = sum(math.ceil(len(text) / _NOTE_LINE) for text in (*table.notes, *[table.title] * 2))
    room = max(_MOST_ROWS - words, _MOST_ROWS // 3)
    pages: list[list[str]] = []
    used = math.inf
    for part in parts:
        for start in range(0, len(table.rows), room):
            rows = table.rows[start : start + room]
            if (used := used + len(rows) + 3) > room + 3:
                pages.append([])
                used = len(rows) + 3
            pages[-1].append(_tabular(table, rows, part, widths))
    label = f"tab:{table.name.replace('~', ':')}"
    for index, tabulars in enumerate(pages):
        caption = "Continued" if index else latex_prose(table.title.rstrip("."))
        notes = table.notes if index == len(pages) - 1 else ()
        yield "\n".join(
            [
                r"\begin{table}[htbp]",
                rf"\centering\{size}\setlength{{\tabcolsep}}{{2.5pt}}",
                *([r"\addtocounter{table}{-1}"] if index else []),
                rf"\caption{{{caption}.}}\smallskip",
                *([] if index else [rf"\label{{{label}}}"]),
                "\n\\par\\medskip\n".join(tabulars),
                *([r"\par\smallskip\raggedright\scriptsize"] if notes else []),
                *(rf"{latex(line)}\par" for line in notes),
                r"\end{table}",
            ]
        )
