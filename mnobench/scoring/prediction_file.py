"""Reads a file of predictions, and refuses one that was made for other data."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from mnobench.api import Inputs, Reader, Space
from mnobench.api.family import SplitName
from mnobench.api.reader import no_reader, read_arrays, reader_for
from mnobench.data.dataset import Dataset
from mnobench.identity.digests import plain
from mnobench.registry import Registry
from mnobench.scoring.shapes import as_prediction
from mnobench.storage.exports import FORMAT_VERSION
from mnobench.suite.configure import every
from mnobench.suite.validation import Place, brief

# The keys of a card that do not affect its samples.
_LABELS = ("name", "card", "summary", "published", "training", "test_grids", "test_noise")


class PredictionFile:
    def __init__(self, path: Path, registry: Registry) -> None:
        self.path, self._place = path, Place(str(path))
        self.error = self._place.error
        readers = every(registry, Reader)
        if (reader := reader_for(path, readers)) is None:
            raise no_reader(path, readers)
        self.reader = reader
        self._arrays = {k: a for k, a in read_arrays(reader, path).items() if "attrs/" not in k}
        # MATLAB forbids a slash in a name, so accept `test_y` too. A lone array is test/y.
        self._spellings: dict[str, list[str]] = {}
        for key in self._arrays:
            folded = (
                "test/y" if [*self._arrays] == ["data"] else re.sub(r"[-_. ]", "/", key.lower())
            )
            self._spellings.setdefault("/".join(sorted(folded.split("/"))), []).append(key)

    def _find(self, key: str) -> str | None:
        """The name that the file uses for a key such as `test/y`, or None if it has none."""
        first, *others = self._spellings.get("/".join(sorted(key.split("/"))), [None])
        if others:
            raise self.error(f"both {brief(first)} and {brief(others[0])} could be {key}. Keep one")
        return first

    @property
    def has_header(self) -> bool:
        """Whether it keeps the header of the export that it was made from."""
        return self._find("mnobench") is not None

    def has(self, split: SplitName) -> bool:
        return self._find(f"{split}/y") is not None

    def predictions(self, split: SplitName, shape: Sequence[int], space: Space) -> Tensor:
        if (key := self._find(f"{split}/y")) is None:
            found = ", ".join(map(brief, [*self._arrays][:12])) or "no arrays"
            raise self.error(f"expected predictions {list(shape)} under {split}/y; found {found}")
        values = self._arrays[key].values()
        with self._place.blamed():
            return as_prediction(key, values, shape, space)

    def inputs(self, split: SplitName) -> dict[str, NDArray[Any]]:
        """The arrays alpha and u that the predictions were made from, if the file has them."""
        keys = {name: self._find(f"{split}/{name}") for name in ("alpha", "u")}
        return {name: self._arrays[key].values() for name, key in keys.items() if key}

    def check_inputs(
        self, split: str, stored: Mapping[str, NDArray[Any]], ours: Inputs, start: int, rows: int
    ) -> None:
        """Refuses a file whose `stored` inputs differ from the card's.

        `ours` are the card's inputs from row `start` on, in a split of `rows` rows.
        """
        for name, values in stored.items():
            expected = getattr(ours, name).numpy()
            shape = (rows, *expected.shape[1:])
            laid_out = [n for n in shape if n != 1] == [n for n in values.shape if n != 1]
            if not laid_out or values.dtype.kind != "f" or not expected.size:
                continue  # the user has rearranged this array, so it cannot be compared
            gaps = np.abs(values.reshape(shape)[start : start + len(expected)] - expected)
            wrong = gaps.reshape(len(gaps), -1).max(1) > 1e-2 * np.abs(expected).max()
            if wrong.any():
                raise self.error(
                    f"{split}/{name} is not that of this card and seed, first in the row "
                    f"{start + wrong.argmax()}. Score it with the card, --set and --seed of its "
                    "export, in the export's order"
                )

    def check_header(self, dataset: Dataset) -> None:
        """Refuses a file whose export header, if it has one, names other data or another seed."""
        if (key := self._find("mnobench")) is None:
            return
        words = self._arrays[key].values().ravel().tolist()
        try:
            header = json.loads("".join(w.decode() if isinstance(w, bytes) else w for w in words))
            seed, newer = header["seed"], header["format_version"] > FORMAT_VERSION
            theirs, ours = _flat(header["card"]), _flat(plain(dataset.spec.card))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise self.error(f"{key}: expected the header that `data export` writes") from None
        if newer:
            raise self.error("it comes from the export of a newer mnobench. Upgrade mnobench.")
        changes = [
            f"its {name} is {brief(theirs.get(name))} and not {brief(ours.get(name))}"
            for name in theirs | ours
            if theirs.get(name) != ours.get(name)
        ]
        if header["dataset_id"] != dataset.id if "dataset_id" in header else changes:
            causes = ", ".join(changes[:3]) or "the data files or their splits have changed"
            raise self.error(
                f'it was made for other data than "{dataset.spec.label}": {causes}. Score it with '
                "the card and --set of its export"
            )
        if seed != dataset.seed:
            raise self.error(
                f"it was made for the seed {brief(seed)}, and not {dataset.seed}. Score it with "
                "that --seed"
            )


def _flat(card: Mapping[str, Any]) -> dict[str, Any]:
    keys = {key: value for key, value in card.items() if key not in (*_LABELS, "settings")}
    return {"family": None} | keys | {f"settings.{k}": v for k, v in card["settings"].items()}
