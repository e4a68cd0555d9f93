"""Architectures that go wrong on purpose. It is a plugin, and worker processes can import it."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from mnobench import Component, hookimpl
from mnobench_models.mean import Mean


@dataclass(frozen=True, kw_only=True)
class Trouble(Mean):
    does: str = "nothing"
    gate: str = ""
    """With `does: wait`, it writes its process id here and waits until the file is gone."""

    def fit(self, model, training):
        print("a plugin may print")
        if self.does == "raise":
            raise KeyError("on purpose")
        if self.does == "crash":
            os._exit(7)
        if self.does == "hang":
            time.sleep(600)
        if self.does == "wait" and (gate := Path(self.gate)).exists():
            gate.write_text(str(os.getpid()))
            while gate.exists():
                time.sleep(0.05)
        super().fit(model, training)


@hookimpl
def mnobench_components():
    return [Component(kind="architecture", name="trouble", target="trouble:Trouble")]
