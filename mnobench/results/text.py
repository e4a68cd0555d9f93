"""Numbers and users' labels as text that is safe in each format."""

import math
import re

from pydantic import ByteSize


def number(value: float | None) -> str:
    """Three significant digits."""
    if value is None:
        return "-"
    return f"{value:#.3g}".rstrip(".") if 1e-4 <= abs(value) < 1000 else f"{value:.2e}"


def magnitude(log10: float | None) -> str:
    """A number given by its logarithm, however large."""
    if log10 is None:
        return "-"
    return number(10**log10) if -99 < log10 < 3 else f"10^{log10:.1f}"


def upper_limit(log10: float | None) -> str:
    """Like `magnitude`, but rounded up, so that what is shown still holds."""
    if log10 is None or not -99 < log10 < 3:
        return magnitude(log10)
    step = 10.0 ** (math.floor(log10) - 2)
    return number(math.ceil(10**log10 / step - 1e-9) * step)


def byte_size(count: int) -> str:
    return ByteSize(count).human_readable(decimal=True, separator=" ")


def printable(text: str) -> str:
    """One line, with nothing that a terminal would act on."""
    return "".join(c if c.isprintable() else " " for c in text)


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


def latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", printable(text).translate(str.maketrans(_LATEX)))


def spreadsheet(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
