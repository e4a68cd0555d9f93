"""[WS] Examples 2.4 to 2.6 at single points, against which solvers can be checked."""

import math

import numpy as np
from scipy.special import softmax

from mnobench_bounds.formulas.inputs import Count, NonNegative, OpenUnit, Positive

_MAX_NODES = 2**22
_NEGLIGIBLE = 40  # weights below exp(-40) of the largest are left out


def fractional(*, d: Count, a: OpenUnit, k: float, x: float) -> dict[str, float]:
    """[WS] Example 2.4, in the form that converges: c PV int (u(x) - u(y)) / |x - y|^(d + 2a) dy.

    With this c it takes cos(k x) to |k|^(2a) cos(k x).
    """
    ln_c = a * math.log(4) + math.lgamma(d / 2 + a) - d / 2 * math.log(math.pi) - math.lgamma(-a)
    return {"c": math.exp(ln_c), "on_cosine": abs(k) ** (2 * a) * math.cos(k * x)}


def green(*, a: Positive, x: NonNegative, y: NonNegative) -> dict[str, float]:
    """[WS] Example 2.5: Green's function of -v'' = u on (0, a), and v(x) for u = 1.

    Both are zero beyond a.
    """
    x, y = min(x, a), min(y, a)
    return {"kernel": min(x, y) * (1 - max(x, y) / a), "on_constant_one": x * (a - x) / 2}


def burgers_sine(*, nu: Positive, t: Positive, x: float) -> dict[str, float]:
    """[WS] Example 2.6: the solution of Burgers' equation on the line that starts from sin x.

    It is the average of (x - y) / t under the weights exp(-(x - y)^2 / (4 nu t) + cos y / (2 nu)).
    """
    reach = math.sqrt(4 * t * (1 + _NEGLIGIBLE * nu))
    # The weights are nowhere narrower than a Gaussian of this width, and cos y varies over 1.
    width = min(1.0, math.sqrt(2 * nu * t / (1 + t)))
    nodes = 2 * math.ceil(4 * reach / width) + 1
    if nodes > _MAX_NODES:
        raise ValueError(f"this nu and t need more than the limit of {_MAX_NODES:,} nodes")
    distance = np.linspace(-reach, reach, nodes)
    weights = softmax(np.cos(x - distance) / (2 * nu) - distance**2 / (4 * nu * t))
    return {"value": float(weights @ distance) / t}
