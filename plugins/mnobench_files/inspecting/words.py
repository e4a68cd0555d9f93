"""What the usual names of files, arrays and columns say about their contents."""

import re
from typing import Literal

Role = Literal["log", "points", "alpha", "u", "y"]

TRAIN = re.compile(r"(?<![a-z])train(?:ing)?(?![a-z])", re.IGNORECASE)
_ASIDE = {"test", "testing", "val", "vali", "valid", "validation"}
_SPLITS = {"train", "training", *_ASIDE}
# A name with words of several roles has the first: output_log is a log.
_ROLES: dict[Role, str] = {
    "log": "log logs residual residuals convergence timing timings license licence readme notes",
    "points": "coords coordinates nodes points mesh grid geometry",
    "alpha": "param params parameter parameters design doe config mu",
    "u": "input inputs forcing source rhs coeff coefficient permeability conductivity initial ic",
    "y": "output outputs target targets solution solutions sol result results response responses "
    "snapshot snapshots summary",
}
_STATUS = "status converged success ok failed exit exitcode returncode"
_BOOKKEEPING = (
    "runtime walltime wallclock elapsed cpu iterations iters iter residual seed date timestamp "
    "comment comments note notes remark remarks user author host cores"
)
_COMPUTED = (
    "max maximum min minimum mean avg average peak final rms drag lift cd cl efficiency error "
    "result output response objective"
)
_PARAMETERS = "re ma mach aoa alpha angle nu mu load pr ra rpm case run sample seed"
_PLACES = "location coord coordinate coordinates pos position"
_NUMBERING = "node nodenumber cell cellnumber element point number no nr id index label"
_COORDINATES = "x y z r s t time position distance frequency freq"


def words_in(name: str) -> list[str]:
    """In lower case, without a unit in brackets."""
    name = re.sub(r"\[.*?\]|\(.*?\)", " ", name)
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def _has(name: str, words: str) -> bool:
    return not {*words_in(name)}.isdisjoint(words.split())


def role_of(name: str) -> Role | None:
    return next((role for role, words in _ROLES.items() if _has(name, words)), None)


def splits_in(name: str) -> list[str]:
    return [word for word in words_in(name) if word in _SPLITS]


def is_set_aside(name: str) -> bool:
    """Whether it holds test or validation samples."""
    return not _ASIDE.isdisjoint(splits_in(name)[-1:])


def without_split(name: str) -> str:
    pieces = re.split(r"[^a-z\d]+", name.lower())
    return "_".join(piece for piece in pieces if piece and piece not in _SPLITS)


def is_status(column: str) -> bool:
    """An `exit code` is one, and an `exit velocity` is not."""
    others = {*words_in(column)} - {"code", "run", "job", "solver", "is"}
    return bool(others) and others <= {*_STATUS.split()}


def is_bookkeeping(column: str) -> bool:
    joined = "".join(words_in(column))
    timing = re.match(r"(run|wall|solve|solver|comput[a-z]*)(clock)?time", joined)
    return is_status(column) or _has(column, _BOOKKEEPING) or bool(timing)


def may_be_computed(column: str, targets: list[str]) -> bool:
    """Whether its name is that of a result, such as max_stress."""
    own = {*words_in(column)}
    named = any(words and words <= own for words in ({*words_in(key)} for key in targets))
    return named or _has(column, _COMPUTED)


def is_coordinate(column: str) -> bool:
    """A capital T is more often a temperature."""
    words = words_in(column)
    name = " ".join([word for word in words if word not in _PLACES.split()] or words)
    return name in _COORDINATES.split() and not re.match(r"T\b", column)


def is_numbering(column: str) -> bool:
    """Whether it numbers the rows of a result, as `Node Number` does."""
    words = {*words_in(column)}
    return bool(words) and words <= {*_NUMBERING.split()}


def is_parameter(word: str) -> bool:
    """Whether the number after this word tells runs apart, as in Re100/aoa5, and not frames."""
    return word.lower() in _PARAMETERS.split()
