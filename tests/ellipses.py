"""Poisson's problem with a constant source on an ellipse, whose solution is known."""

import numpy as np
from scipy.spatial import Delaunay


def ellipse(rng, least, most):
    """One sample on a random mesh of its own, with that many nodes."""
    (a, b), count = rng.uniform(0.5, 1.5, 2), rng.integers(least, most + 1)
    rim = round(3 * count**0.5)
    radii = np.concatenate([np.ones(rim), 0.95 * np.sqrt(rng.random(count - rim))])
    angles = 2 * np.pi * np.concatenate([np.arange(rim) / rim, rng.random(count - rim)])
    xy = np.stack([a * radii * np.cos(angles), b * radii * np.sin(angles)], 1)
    p = (1 - radii**2) * (a * b) ** 2 / (2 * (a**2 + b**2))
    return {"xy": xy, "f": np.ones(count), "p": p, "cells": Delaunay(xy).simplices}
