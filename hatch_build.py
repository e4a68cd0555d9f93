"""Puts the reference records of the suite `standard` into the wheel, without their pictures."""

import json
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ShippedResults(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._copies = tempfile.TemporaryDirectory()
        if version == "editable":  # mnobench then reads them in the repository
            return
        for file in Path(self.root, "results/reference/standard/records").iterdir():
            if file.suffix != ".json":
                continue
            record = json.loads(file.read_bytes()) | {"examples": []}
            Path(self._copies.name, file.name).write_text(json.dumps(record), encoding="utf-8")
        build_data["force_include"][self._copies.name] = "mnobench/results/standard/records"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._copies.cleanup()
