"""Brings a stored record to the current format. No other module knows about earlier ones."""

from typing import Any

from mnobench.storage.records import SCHEMA_VERSION, BoundRecord, Record, section

# These describe mnobench 0.1, which wrote format 1, so they must not follow today's code.
_TEST_OPERATORS = 2048
_OWN_PACKAGES = {"mnobench", "torch", "numpy", "scipy"}
_RESERVED_ARCHITECTURES = {
    *("mean", "mno", "separable", "deeponet", "deeponet-blind", "mionet", "prose", "koopman"),
    *("mlp", "fno", "kernel", "sketched-kernel", "deep-vvrkhs"),
}
# Each shipped bound, by a source, a loss or a term that none of the later ones had.
_ESTIMATORS = {
    "[WS] Lemma 4.3": "covering",
    "[WS] Proposition 3.1": "covering-printed",
    "[MDNP] Lemma 1": "koopman",
    "[MDNP] Corollary 1": "sketch",
    "[MDNP] Proposition 1": "perron-frobenius",
    "ln_lower_layers": "koopman-split",
    "ln_depth": "frobenius",
    "ln_rank": "spectral",
    "sigma0": "pac-bayes",
    "non_zero": "compression",
    "@ood": "holdout-ood",
    "@worst-group": "worst-group",
    "mean": "holdout",
}


def migrated(stored: dict[str, Any]) -> Record:
    """Validate the fields of a stored record, of any format up to the current one.

    The ids, metrics, bands and source digests must stay as stored, because the path of the record's
    model is made from them.
    """
    record = Record.model_validate(stored)
    if record.schema_version < 2:
        _from_format_1(record, stored)
    record.schema_version = SCHEMA_VERSION
    return record


def _from_format_1(record: Record, stored: dict[str, Any]) -> None:
    if corrections := stored.get("data_corrections"):
        record.provenance["data_corrections"] = corrections
    record.provenance.setdefault("plugins", _plugins(record))
    record.n_test = _test_size(record)
    _join_stages(record.history)
    if "steps" not in stored:
        record.steps = _size(max((check.get("step", 0) for check in record.history), default=0))
    if record.architecture == "deep-vvrkhs":  # it has always minimised an objective of its own
        for check in record.history:
            check.setdefault("own_train", 1)
    for bound in record.bounds:
        _mend_bound(bound)
    if not _used_plugins(record):
        _name_estimators(record.bounds)


def _used_plugins(record: Record) -> bool:
    return not section(record.provenance, "versions").keys() <= _OWN_PACKAGES


def _plugins(record: Record) -> list[str]:
    """The architecture, if it may have been a plugin's. Only the packages were recorded.

    A reserved name could be taken only by a class that the suite held itself, from "local".
    """
    local = "local" in section(record.provenance, "versions")
    free = _used_plugins(record) and record.architecture not in _RESERVED_ARCHITECTURES
    return [f"architecture {record.architecture}"] if local or free else []


def _test_size(record: Record) -> int | None:
    """A generated test has the size that its card asks for. That of any other is not known."""
    card = section(record.settings, "dataset")
    shipped = not (record.provenance.get("files") or _used_plugins(record))
    generated = shipped or record.costs.solver is not None
    if not (generated and record.metrics and "n_test" in card):
        return None
    return _size(card["n_test"] or _TEST_OPERATORS)


def _size(value: object) -> int | None:
    return int(value) if isinstance(value, int | float) and 1 <= value < 2**63 else None


def _join_stages(history: list[dict[str, float]]) -> None:
    """Count steps from the start of the fit, where each call of `minimize` began again at 0."""
    start = last = 0.0
    for check in (check for check in history if "step" in check):
        start += last if check["step"] <= last else 0
        last = check["step"]
        check["step"] += start


def _mend_bound(bound: BoundRecord) -> None:
    if bound.band:  # it was always the mean over the test of each function's largest error
        renamed = (
            name.replace("test_largest_error", "test_mean_peak_error") for name in bound.terms
        )
        bound.terms = dict(zip(renamed, bound.terms.values(), strict=True))
    if bound.quantity == "risk" and bound.measured_stderr == 0 and bound.measured_least is None:
        # This stood for a test of one operator, which has no standard error and refutes nothing.
        bound.measured_stderr, bound.measured_least = None, 0.0
    if bound.source == "[MDNP] Theorem 1":
        bound.source = None  # `koopman-split` replaces that theorem, and does not evaluate it


def _name_estimators(bounds: list[BoundRecord]) -> None:
    """Only the label of a bound was recorded, and a suite may have chosen any."""
    by_label: dict[str, list[BoundRecord]] = {}
    for bound in bounds:
        by_label.setdefault(bound.name.partition(":")[0], []).append(bound)
    for label, group in by_label.items():
        over = {"@" + (bound.loss or "").partition("@")[2] for bound in group}
        marks = over.union(*({bound.source or "", *bound.terms} for bound in group))
        name = next((name for mark, name in _ESTIMATORS.items() if mark in marks), label)
        for bound in group if name != label else ():
            bound.estimator = name
