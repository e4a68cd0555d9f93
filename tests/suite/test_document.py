"""Values in a suite mean what their writer meant, whatever YAML would make of them."""

from dataclasses import dataclass
from typing import Any

import pytest

from mnobench.api import Count, Positive, Settings
from mnobench.suite.document import parse_yaml
from mnobench.suite.validation import Place, validate


@dataclass(frozen=True, kw_only=True)
class Keys(Settings):
    truth: bool = False
    text: str = ""
    name: str = ""
    count: Count = 1
    rate: Positive = 1.0
    anything: Any = None


@pytest.mark.parametrize(
    ("key", "written", "meant"),
    [
        *(("truth", word, True) for word in ("yes", "On", "TRUE")),
        *(("truth", word, False) for word in ("no", "OFF", "false")),
        *(("text", word, word) for word in ("no", "On", "08", "1e-3", "1:30", "1:30.5")),
        *(("name", word, word) for word in ("1.10", "true", "010", "2026-01-01")),
        *(("count", word, 1000) for word in ("1_000", "01000", "1e3", "0x3E8")),
        *(("rate", word, 0.001) for word in ("1e-3", "1.0e-3", ".001")),
        ("anything", "{on: no, b: [Yes, 'no']}", {"on": False, "b": [True, "no"]}),
        ("anything", "[&a {x: 1, z: 2}, {<<: *a, z: 010}]", [{"x": 1, "z": 2}, {"x": 1, "z": 10}]),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_value_is_read_as_it_was_meant(key, written, meant, encoding):
    data = parse_yaml(f"{key}: {written}\r\n".encode(encoding), "s.yaml")
    value = getattr(validate(Keys, data, Place("s.yaml")), key)
    assert (value, type(value)) == (meant, type(meant))
