"""Noise and outliers on targets."""

from dataclasses import replace

import numpy as np

from mnobench.api import Samples, Streams
from mnobench.suite.schema import Card


def noisy(samples: Samples, card: Card, seed: int) -> Samples:
    """Adds the card's noise and outliers to the targets. Each function's id seeds its own noise."""
    shape = samples.y.shape[2:]
    if card.noise_proxy == 0:
        return samples
    streams = Streams(samples.ids.contiguous().numpy().view(np.uint64))
    noise = card.noise * streams.fork(f"noise {seed}").normal(*shape)
    if card.outliers and card.outlier_size:
        draw = streams.fork(f"outliers {seed}").uniform(*shape, low=-1)
        noise += card.outlier_size * draw.sign() * (draw.abs() < card.outliers)
    return replace(samples, y=samples.y + noise.float())
