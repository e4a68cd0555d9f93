"""Certificates on files whose true risk is known, through the whole pipeline."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import pytest

from known import KINDS, make_case
from mnobench.fitting.saved import SavedModel
from mnobench.results.verdict import is_contradicted
from mnobench_bounds.pac_bayes import PacBayes
from support import run

KERNEL = {"name": "kernel", "settings": {"search_rows": 64}, "bounds": ["holdout"]}
NETWORK = {"name": "mlp", "settings": {"width": 24}, "training": {"steps": 60, "batch": 64}}


def outcomes(case, folder, *, network=False):
    """For each certificate: "declined", "holds" or "fails"."""
    subjects = []

    @dataclass(frozen=True, kw_only=True)
    class Kept(PacBayes):
        def estimate(self, trial):
            bound = super().estimate(trial)
            subjects.append(SavedModel(model=bound.subject, problem=trial.problem))
            return bound

    bounds = ["holdout", {"name": "kl", "bound": "holdout", "settings": {"method": "kl"}}]
    bounds.append({"name": "pac-bayes", "bound": Kept})
    models = [KERNEL, *[NETWORK | {"bounds": bounds}] * network]
    found = {}
    for record in run({"datasets": [case.dataset(folder)], "models": models}, folder, cache=False):
        assert not record.failed, record
        for bound in record.bounds:
            outcome = "declined"
            if bound.status == "ok":
                risk = case.risk(record.model_path if bound.own_model else subjects.pop())
                false = 10**bound.log10_value < risk or is_contradicted(bound)
                outcome = "fails" if false else "holds"
            found[f"{record.model} {bound.name}"] = outcome
    return found


@pytest.mark.parametrize("kind", KINDS)
def test_a_certificate_holds_or_declines(kind, tmp_path):
    case = make_case(kind)
    expected = "holds" if case.honest and kind != "atom" else "declined"
    assert outcomes(case, tmp_path) == {"kernel holdout": expected}


def test_pac_bayes_covers_all_functions_when_it_trains_on_one_of_each(tmp_path):
    found = outcomes(make_case("sorted functions"), tmp_path, network=True)
    assert set(found.values()) == {"holds"}


@pytest.mark.slow
def test_certificates_fail_no_more_often_than_delta_allows(tmp_path):
    files, honest = defaultdict(Counter), Counter()
    for seed in range(1, 13):
        for kind in KINDS:
            (folder := tmp_path / f"{kind} {seed}").mkdir()
            case = make_case(kind, seed)
            found = outcomes(case, folder, network=True)
            for name, outcome in found.items():
                files[name][outcome] += 1
                if outcome == "fails" or (outcome == "declined") == case.honest:
                    print(f"{kind}, seed {seed}, {name}: {outcome}")
            honest[found["kernel holdout"] != "declined"] += case.honest
    print(dict(files), f"certified: {honest[True]} of {honest.total()} independent files")
    assert all(count["fails"] <= 0.08 * count.total() for count in files.values())
    assert honest[True] >= 0.8 * honest.total()
