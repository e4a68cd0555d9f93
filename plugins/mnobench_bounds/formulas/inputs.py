"""The types with which `mnobench theory` validates a formula's inputs, without importing torch."""

from typing import Annotated

from pydantic import AfterValidator, Field


def _rectangular(rows: list[list[float]]) -> list[list[float]]:
    if len({len(row) for row in rows}) != 1 or not rows[0]:
        raise ValueError("expected a list of rows of equal length")
    return rows


Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
AtLeastOne = Annotated[float, Field(ge=1)]
Unit = Annotated[float, Field(ge=0, le=1)]
OpenUnit = Annotated[float, Field(gt=0, lt=1)]
Matrix = Annotated[list[list[float]], AfterValidator(_rectangular)]
Matrices = Annotated[list[Matrix], Field(min_length=1)]
