"""Resizes an architecture to fit a budget of parameters."""

import bisect
import math
from dataclasses import replace
from functools import cache

from mnobench.api import Architecture, Problem
from mnobench.errors import NotApplicable
from mnobench.fitting.assembly import Assembly
from mnobench.isolation import isolated
from mnobench.suite.models import Candidate, Entrant

_LONGEST_GAP = 64  # the most consecutive sizes that an architecture may refuse


def sized(entrant: Entrant, index: int, problem: Problem) -> Candidate:
    """A candidate at the greatest valid size that fits the entrant's parameter budget."""
    candidate, budget = entrant.candidates[index], entrant.parameters
    if budget is None or entrant.origin:
        return candidate
    architecture, sizes = candidate.architecture, candidate.architecture.valid_sizes()
    refusals: list[Exception] = []

    @cache
    def built(place: int) -> tuple[int, Architecture] | None:
        try:
            with isolated():
                if (resized := architecture.resized(sizes[place])) is None:
                    return -1, architecture
                return Assembly(resized, problem).build().count_parameters(), resized
        except (AssertionError, ValueError, NotApplicable) as refusal:
            refusals.append(refusal)
            return None

    def at_or_above(place: int) -> tuple[float, Architecture]:
        further = range(place, min(place + _LONGEST_GAP, len(sizes)))
        return next(filter(None, map(built, further)), (math.inf, architecture))

    if (least := at_or_above(0)[0]) == math.inf:
        raise refusals[0]
    if least < 0:  # it has no setting for its size
        return candidate
    if least > budget:
        raise NotApplicable(f"needs at least {least:,} parameters; the budget is {budget:,}")
    limit = 2
    while limit < len(sizes) and at_or_above(limit - 1)[0] <= budget:
        limit *= 2
    places = range(min(limit, len(sizes)))
    last = bisect.bisect_left(places, True, key=lambda place: at_or_above(place)[0] > budget) - 1
    return replace(candidate, architecture=at_or_above(last)[1])
