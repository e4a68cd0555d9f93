"""mnobench's own plugins pass the checks that anyone's must."""

import numpy as np
import pytest

from mnobench.testing import checks


def own_checks(folder, operators):
    rng = np.random.default_rng(0)
    shapes = {"alpha": (24, 2), "u": (24, 3, 8), "y": (24, 3, 8)}
    arrays = {name: rng.normal(size=shape).astype("f4") for name, shape in shapes.items()}
    np.savez(folder / "data.npz", x=np.linspace(0, 1, 8)[:, None], **arrays)
    rows = "".join(f"{a:.5f},{b:.5f},{c:.5f}\n" for a, b, c in rng.normal(size=(40, 3)))
    (folder / "data.csv").write_text(f"a,b,c\n{rows}")
    settings = {
        "file": {"path": folder / "data.npz"},
        "table": {"path": folder / "data.csv", "outputs": ["c"]},
        **{name: {"steps": 2} for name in ("spectral", "frobenius", "koopman-split")},
        "gino": {"width": 4, "depth": 1, "nodes": 4, "modes": 2},
        "mixture": {"cards": ["conservation", "reaction-advection"]},
    }
    found = checks("mnobench", settings=settings, operators=operators)
    return {str(check): check for check in found}


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    return own_checks(tmp_path_factory.mktemp("data"), operators=2)


def components():
    return list(dict.fromkeys(f"{c.kind} {c.component}" for c in checks("mnobench")))


@pytest.mark.parametrize("component", components())
def test_conforms(quick, component):
    for label, check in quick.items():
        if label.startswith(f"{component}:"):
            verdict = check.verdict()
            # Only these two may have nothing to look at.
            optional = check.name in ("structures", "sup")
            assert verdict.status in (("ok", "skipped") if optional else ("ok",)), (label, verdict)


@pytest.mark.slow
def test_declared_bounds_hold_on_many_operators(tmp_path):
    for check in own_checks(tmp_path, operators=64).values():
        assert check.name != "sup" or check.verdict().status != "failed", str(check)
