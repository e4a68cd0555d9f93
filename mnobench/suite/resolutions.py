"""Checks that a family gives the same functions at another resolution."""

from mnobench.api import Draw, Family, Interpolator, Problem
from mnobench.errors import InputError


def require_same_functions(first: Family, own: Problem, second: Family, other: Problem) -> None:
    """Raise `InputError` if the inputs u differ between two resolutions of a family.

    That happens, for instance, if its sampler draws one random number for each sensor.
    """
    if own.u.points is None or other.u.points is None:
        return
    request = Draw(split="test", n_alpha=min(4, first.size("test") or 4), n_u=1)
    (coarse, few), (fine, many) = sorted(
        ((own.u, first.draw(request)), (other.u, second.draw(request))), key=lambda p: p[0].size
    )
    assert coarse.points is not None
    u = few.inputs.u
    if (Interpolator(fine)(many.inputs.u, coarse.points[None, None]) - u).norm() > 0.5 * u.norm():
        raise InputError(
            "the family draws other functions at another resolution. Let `sample_u` return "
            "functions, and not values at the sensors"
        )
