"""Other people's figures, which a card quotes so that they are shown beside ours."""

from collections.abc import Iterator

from pydantic import BaseModel, FiniteFloat, ValidationError

from mnobench.results.leaderboard import Board
from mnobench.results.text import number


class Published(BaseModel):
    source: str
    note: str = ""
    metrics: dict[str, dict[str, FiniteFloat]] = {}

    @property
    def credit(self) -> str:
        return f"{self.source.rstrip('.')}. {self.note}".rstrip()

    def ranking(self, metric: str) -> list[tuple[str, float]]:
        return sorted(self.metrics.get(metric, {}).items(), key=lambda entry: entry[1])


def published(board: Board) -> Published | None:
    """What the data set's card quotes, if it has figures in the metric that ranks the board."""
    for cell in board.cells:
        try:
            quoted = Published.model_validate(cell.settings["dataset"]["published"])
        except (KeyError, TypeError, ValidationError):
            continue
        if quoted.ranking(board.metric):
            return quoted
    return None


def published_notes(board: Board) -> Iterator[str]:
    if quoted := published(board):
        figures = ", ".join(f"{name} {number(v)}" for name, v in quoted.ranking(board.metric))
        yield f"published {board.metric}, not run here: {figures}"
        yield f"source: {quoted.credit}"
