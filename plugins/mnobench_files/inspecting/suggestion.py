"""A card in the making, and its text as a suite."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from mnobench_files.readers.errors import printable

Settings = dict[str, Any]


@dataclass(frozen=True)
class Suggestion:
    settings: Settings
    question: str | None = None
    """A question for the user, if the settings still have blanks or doubts."""
    keys: dict[str, Any] = field(default_factory=dict)
    """Further keys of the card."""
    remarks: tuple[str, ...] = ()
    """Choices that the user should check. They stay in the suite as comments."""

    def __or__(self, other: "Suggestion") -> "Suggestion":
        """Both together, with the first question of the two."""
        return Suggestion(
            self.settings | other.settings,
            self.question or other.question,
            self.keys | other.keys,
            self.remarks + other.remarks,
        )


def as_suite(found: Suggestion, path: Path, family: str, *, few: bool) -> str:
    """With `few` samples it has `folds`, and models that suit them."""
    # Any other character would give the saved models' files a hash in their names.
    stem = path.resolve().stem.partition(",")[0].lower()
    name = re.sub(r"[^a-z0-9_]+", "-", stem)[:48].strip("-") or "data"
    card = {"name": name, "family": family} | ({"folds": 5} if few else {}) | found.keys
    suite = {"datasets": [card | {"settings": found.settings}]}
    text = yaml.safe_dump(suite, sort_keys=False, allow_unicode=True, width=math.inf)
    models = ["persistence" if "rollout" in card else "mean", *["gp", "kernel"] * few]
    models.append("mlp" if family == "table" else "mno")
    lines = [f"{text}models: [{', '.join(models)}]", *["rank_by: rrmse"] * (family == "table")]
    folds = ["`folds` trains on all these few samples and tests each, without a certificate."] * few
    lines += [f"# {printable(remark)}" for remark in (*folds, *found.remarks)]
    lines += ["", f"# {found.question}"] if found.question else []
    action = "Fill this in" if found.question else "Save this in the working folder"
    return "\n".join([f"\n{action}, and give it to `mnobench run`:\n", *lines])
