"""The mixture of bets that certificates, measurements and proven ranks all test with.

It follows Waudby-Smith and Ramdas (2024). Reports use it too, so it imports no torch.
"""

import numpy as np
from numpy.typing import ArrayLike


def log_wealth(gains: ArrayLike, counts: ArrayLike | None = None) -> float:
    """The log of the wealth, from 1, after betting on each of some independent `gains`.

    A gain is the return on a unit stake, and at least -1. Each is repeated `counts` times. Eight
    bets stake 0.99 / 2^k of their wealth, and start with the share 1 / 2^(k + 1). If the gains
    have a mean of at most 0, the chance that the wealth ever reaches w is at most 1 / w (Ville's
    inequality). So a test by it is valid however the number of samples was chosen.
    """
    halvings = 0.5 ** np.arange(8)
    logs = np.log1p(0.99 * halvings[:, None] * np.asarray(gains))
    totals = logs.sum(1) if counts is None else logs @ np.asarray(counts)
    return float(np.logaddexp.reduce(totals + np.log(halvings / 2)))
