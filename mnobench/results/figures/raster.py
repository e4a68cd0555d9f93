"""Values in a plane as a small PNG. A rectangle for each would make the page ten times larger."""

import base64
import struct
import zlib

import numpy as np
from numpy.typing import NDArray

from mnobench.formats.records import Example
from mnobench.results.figures.svg import tag

Array = NDArray[np.float64]

SEQUENTIAL = ("440154", "414487", "2a788e", "22a884", "7ad151", "fde725")  # viridis
DIVERGING = ("2166ac", "82b8d8", "f7f7f7", "ee9677", "b2182b")
_LEVELS = 49
_PIXELS = 48  # across, where the points are not evenly spaced


def nearest_points(example: Example) -> NDArray[np.intp]:
    """For each pixel, the index of the value that it shows, or -1 far from every point.

    The first axis runs across and the second upwards.
    """
    first, second = (_unit(np.array(axis.values())) for axis in example.points)
    if example.grid:
        return _nearest_nodes(first) * len(second) + _nearest_nodes(second)[::-1, None]
    centres = (np.arange(_PIXELS) + 0.5) / _PIXELS
    squares = (centres[:, None] - first) ** 2 + (centres[::-1, None, None] - second) ** 2
    return np.where(squares.min(2) * len(first) < 2, squares.argmin(2), -1)


def _unit(values: Array) -> Array:
    return (values - values.min()) / (np.ptp(values) or 1)


def _nearest_nodes(nodes: Array) -> NDArray[np.intp]:
    if np.abs(nodes - np.linspace(0, 1, len(nodes))).max() * len(nodes) < 0.5:
        return np.arange(len(nodes))
    return np.abs(np.linspace(0, 1, _PIXELS)[:, None] - nodes).argmin(1)


def image(shares: Array, anchors: tuple[str, ...], **box: float) -> str:
    """Rows of numbers from 0 to 1, coloured between evenly spaced anchors. NaN is left blank."""
    levels = np.where(np.isnan(shares), -1, np.rint(shares.clip(0, 1) * (_LEVELS - 1)))
    used, indices = np.unique(levels, return_inverse=True)
    stops = np.linspace(0, _LEVELS - 1, len(anchors))
    channels = np.array([list(bytes.fromhex(anchor)) for anchor in anchors]).T
    palette = np.stack([np.interp(used, stops, channel) for channel in channels], 1)
    rows = np.pad(indices.reshape(shares.shape), ((0, 0), (1, 0)))  # each starts with its filter
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", *shares.shape[::-1], 8, 3, 0, 0, 0),
        b"PLTE": palette.round().astype(np.uint8).tobytes(),
        **({b"tRNS": b"\0"} if used[0] < 0 else {}),
        b"IDAT": zlib.compress(rows.astype(np.uint8).tobytes()),
        b"IEND": b"",
    }
    png = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in chunks.items()
    )
    address = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return tag("image", href=address, preserveAspectRatio="none", **box)
