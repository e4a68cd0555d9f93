"""Renders a comparison as a terminal table, Markdown or JSON."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from enum import StrEnum

from tabulate import tabulate

from mnobench.results.compare.gate import Comparison, Finding
from mnobench.results.tables.layout import as_json, bullets, pipe_table
from mnobench.results.tables.leaderboard import CERTIFIED
from mnobench.results.text import number, printable, wrap
from mnobench.results.uncertainty.seeds import ASSUMED_SPREAD, MIN_SEEDS

_HEADER = ("data set", "model", "quantity", "base", "new", "change", "limit", "seeds", "verdict")
_ALIGN = ("left",) * 3 + ("right",) * 5 + ("left",)
_MAX_MARKDOWN_ROWS = 200  # twice this fits in a comment on GitHub
_MAX_NOTES = 20
_NAMES = {None: "-", "certified": CERTIFIED}


class Format(StrEnum):
    table = "table"
    markdown = "markdown"
    json = "json"


def render(comparison: Comparison, form: Format) -> str:
    if form is Format.json:
        summary = {"tripped": bool(comparison.tripping), "summary": _headline(comparison)}
        return as_json(summary | asdict(comparison))
    return _as_markdown(comparison) if form is Format.markdown else _as_table(comparison)


def _headline(comparison: Comparison) -> str:
    if counts := Counter(finding.verdict for finding in comparison.tripping):
        return f"Gate tripped: {', '.join(f'{count} {name}' for name, count in counts.items())}"
    if any(f.verdict == "unclear" for f in comparison.findings):
        return "Gate passed, but there are too few seeds to tell whether some rises are real"
    if any(f.too_few_seeds for f in comparison.findings):
        return "Gate passed, with too few seeds to tell a modest rise from chance"
    return "Gate passed"


def percent(change: float | None) -> str:
    if change is None:
        return "-"
    return f"{change:+.1%}" if change < 9 else f"x{1 + change:.3g}"


def _row(finding: Finding, comparison: Comparison) -> list[str]:
    def figure(value: float | None) -> str:
        counted = finding.quantity == "parameters" and value is not None
        return f"{value:,.0f}" if counted else number(value)

    trips = finding.verdict in comparison.gate.tripping_verdicts
    return [
        finding.dataset,
        finding.model,
        finding.metric or _NAMES.get(finding.quantity) or str(finding.quantity),
        figure(finding.base),
        figure(finding.new),
        percent(finding.change),
        percent(finding.limit),
        "/".join(map(str, dict.fromkeys(finding.seeds))),
        finding.verdict.upper() if trips else finding.verdict,
    ]


def _reasons(findings: Sequence[Finding]) -> list[str]:
    return [f"{f.dataset} / {f.model} {f.verdict}: {f.reason}" for f in findings if f.reason]


def _notes(comparison: Comparison) -> Iterator[str]:
    yield from (f"note: {note}" for note in comparison.notes[:_MAX_NOTES])
    if left := len(comparison.notes[_MAX_NOTES:]):
        yield f"{left:,} more notes are left out; `--format json` has them all."


def _legend(comparison: Comparison) -> Iterator[str]:
    gate, findings = comparison.gate, comparison.findings
    tolerances = ", ".join(
        f"{name} {'off' if value is None else f'{100 * value:g}%'}"
        for name, value in gate.tolerances.items()
    )
    yield (
        f"limit: the change that trips the gate. It is the tolerance ({tolerances}), widened so "
        f"that chance trips any cell in at most {100 * gate.false_alarms:g}% of runs."
    )
    if any(finding.verdict == "unclear" for finding in findings):
        advice = "Add seeds." if gate.strict else "Add seeds, or pass --strict to trip on it."
        yield f"unclear: above the tolerance, but there are too few seeds to tell. {advice}"
    if any(finding.too_few_seeds for finding in findings):
        yield (
            "There are too few seeds to measure their spread, so the limits assume a spread of "
            f"at least {ASSUMED_SPREAD:.0%}. Use {MIN_SEEDS} or more on each side, as with "
            "`mnobench run --seeds 5`."
        )


def _as_table(comparison: Comparison) -> str:
    rows = [list(_HEADER), *([*map(printable, _row(f, comparison))] for f in comparison.findings)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    room = max(20, 100 - sum(widths[2:]) - 2 * (len(widths) - 1))
    for row in rows:
        row[0] = textwrap.fill(row[0], max(room // 2, room - widths[1]))
        row[1] = textwrap.fill(row[1], max(room // 2, room - widths[0]))
    header, *body = tabulate(
        rows, tablefmt="plain", colalign=_ALIGN, disable_numparse=True
    ).splitlines()
    notes = [*_reasons(comparison.findings), *_notes(comparison), *_legend(comparison)]
    wrapped = map(wrap, notes)
    rule = "-" * max(map(len, [header, *body]))
    return "\n".join([header, rule, *body, "", *wrapped, "", f"{_headline(comparison)}."]) + "\n"


def _as_markdown(comparison: Comparison) -> str:
    """Markdown with the notable findings first, and the others in a collapsed section."""

    def table(findings: Sequence[Finding]) -> Iterator[str]:
        shown = findings[:_MAX_MARKDOWN_ROWS]
        yield pipe_table(_HEADER, (_row(finding, comparison) for finding in shown), _ALIGN)
        if left := len(findings) - len(shown):
            yield f"{left:,} more rows are left out; `--format json` has them all."
        yield bullets(_reasons(shown))

    quiet = [f for f in comparison.findings if f.verdict in ("ok", "skipped")]
    notable = [f for f in comparison.findings if f.verdict not in ("ok", "skipped")]
    notable.sort(key=lambda finding: finding.verdict not in comparison.gate.tripping_verdicts)
    blocks = [f"### {_headline(comparison)}", *(table(notable) if notable else ())]
    if quiet:
        summary = f"<details><summary>{len(quiet)} without a finding</summary>"
        blocks += [summary, *table(quiet), "</details>"]
    blocks.append(bullets(_notes(comparison)))
    return "\n\n".join(filter(None, [*blocks, *_legend(comparison)])) + "\n"
