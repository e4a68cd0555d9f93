"""The core knows tasks only through `Task`."""

import ast
import re
from pathlib import Path

import mnobench

CORE = Path(mnobench.__file__).parent
# The tasks, the names and formats that users see, the reports, and the checks' own cards.
MAY_NAME = ("tasks", "api", "storage", "results", "testing", "suite/schema.py")
TASK = re.compile(r"rollout|^context$|\.context\b", re.IGNORECASE)


def names(path):
    """The identifiers of a module, and the strings in it that could be keys."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        for key in ("id", "attr", "name", "arg", "module", "value"):
            if isinstance(name := getattr(node, key, None), str) and " " not in name:
                yield name


def test_the_core_names_no_task_outside_its_formats_and_reports():
    found = {
        (own, name)
        for path in CORE.rglob("*.py")
        if not (own := path.relative_to(CORE).as_posix()).startswith(MAY_NAME)
        for name in names(path)
        if TASK.search(name)
    }
    assert found == {
        ("scoring/saved_model.py", "rollout"),  # the public method `SavedModel.rollout`
        ("scoring/saved_model.py", "mnobench.tasks.rollout.saved"),
        ("suite/document.py", "context"),  # of an error in PyYAML
    }
