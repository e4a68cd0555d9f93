"""Formats numbers, and escapes users' labels for each output format."""

import json
import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable

from pydantic import ByteSize

WIDTH = 100


def number(value: float | None) -> str:
    """Format a number with three significant digits, or "-" for None."""
    if value is None:
        return "-"
    return f"{value:#.3g}".rstrip(".") if 1e-4 <= abs(value) < 1000 else f"{value:.2e}"


def magnitude(log10: float | None) -> str:
    """Format a number from its decimal logarithm, however large it is."""
    if log10 is None:
        return "-"
    return number(10**log10) if -99 < log10 < 3 else f"10^{log10:.1f}"


def upper_limit(log10: float | None) -> str:
    """Like `magnitude`, but rounded up, so that what is shown still holds."""
    if log10 is None or not math.isfinite(10 * log10):
        return magnitude(log10)
    if not -99 < log10 < 3:
        return f"10^{math.ceil(10 * log10 - 1e-9) / 10:.1f}"
    step = 10.0 ** (math.floor(log10) - 2)
    return number(math.ceil(10**log10 / step - 1e-9) * step)


def setting(value: object) -> str:
    """Format a setting's value as one would type it in a suite."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def counted(count: int | None, noun: str) -> str:
    return f"{count or 0:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[object], last: str = "and") -> str:
    """Join the distinct items as "a, b and c"."""
    *others, final = [*dict.fromkeys(map(str, items))] or [""]
    return f"{', '.join(others)} {last} {final}" if others else final


def spanned(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def byte_size(count: int) -> str:
    return ByteSize(count).human_readable(decimal=True, separator=" ")


def printable(text: str) -> str:
    """Replace line breaks and control characters by spaces."""
    return "".join(c if c.isprintable() else " " for c in text)


def wrap(text: str) -> str:
    return textwrap.fill(printable(text), WIDTH, subsequent_indent="  ")


def markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|#&~$!])", r"\\\1", printable(text))


_LATEX = {c: f"\\{c}" for c in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a line break or a rule it would open an option
    "]": "{]}",
    "*": "{*}",
}
_GREEK = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ",
        re.findall(
            r"\w+",
            "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho "
            "sigma tau upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi "
            "Omega",
        ),
        strict=True,
    )
)
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_IN_EVERY_ENGINE = "ßøØæÆœŒłŁ°±µ\u00d7\u2013\u2014\u2018\u2019\u201c\u201d\u2026"


def _latex_letter(match: re.Match[str]) -> str:
    """Write a non-ASCII letter for LaTeX. One that pdfLaTeX lacks is shown as its code point."""
    letter = match[0]
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if letter in _GREEK:
        return f"$\\{_GREEK[letter]}$"
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    if letter in _IN_EVERY_ENGINE:
        return letter
    return rf"{{\ifdefined\Umathchar {letter}\else (U+{ord(letter):04X})\fi}}"


def latex(text: str) -> str:
    escaped = printable(text).translate(str.maketrans(_LATEX))
    return re.sub(r"[^ -~]", _latex_letter, re.sub("-(?=-)", "-{}", escaped))


def latex_prose(text: str) -> str:
    """Escape a caption or paragraph, and typeset the "x" in "64 operators x 4 functions"."""
    return re.sub(r"\b((?:operator|function)s?) x (?=\d)", r"\1 $\\times$ ", latex(text))


def spreadsheet(text: str) -> str:
    """Quote text that a spreadsheet would otherwise run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
