import json

import pytest

from mnobench.registry import Registry


def test_every_reference_value_is_reproduced(cli, shared):
    cases = json.loads((shared / "reference" / "reference_values.json").read_text())
    wrong = {}
    for case in cases:
        status, output, errors = cli(
            "theory", case["formula"], "--inputs", json.dumps(case["inputs"])
        )
        got = {key: json.loads(output)[key] for key in case["expected"]} if status == 0 else errors
        if got != pytest.approx(case["expected"], rel=case["rel_tol"], abs=0):
            wrong[case["id"]] = got
    assert wrong == {}
    offered = {entry.name for entry in Registry.installed().entries("formula")}
    assert {case["formula"] for case in cases} <= offered


def test_numbers_and_names_may_be_written_as_people_do(cli):
    inputs = '{"train_loss": 0, "bits": 0, "n": 1e3}'
    status, output, _ = cli("theory", "Occam", "--inputs", inputs)
    assert status == 0
    assert json.loads(output) == {"risk": pytest.approx(1 - 0.05 ** (1 / 1000))}
    assert json.loads(cli("theory", "grid-round", "--inputs", '{"value": 2}')[1])["j"] == 4


NETWORK = {"L": 1, "p": 1, "K": 1, "kappa": 1, "X": 1}
PRODUCT = {"tau": NETWORK, "b": NETWORK, "l": NETWORK, "I": 1, "P": 1, "H": 1, "N": 1, "eta": 1}
LEMMA = {"head": [[1]], "r": 1, "activation": "sine", "a": 0.5, "n": 9}


@pytest.mark.parametrize(
    ("formula", "inputs", "message"),
    [
        ("ocam", {}, 'Did you mean "occam"'),
        ("occam", "{bits: 1}", "Expected JSON"),
        ("occam", "[" * 100_000, "Expected JSON"),
        ("occam", '{"n": 1, "n": 2}', "set twice"),
        ("occam", [1], "expected a JSON object"),
        ("occam", {"n": 5}, "lacks train_loss, bits"),
        ("occam", {"bit": 5}, 'Did you mean "bits"'),
        ("occam", {"train_loss": 2, "bits": 1, "n": 5}, "train_loss: expected less than or equal"),
        ("occam", {"train_loss": 0, "bits": 1, "n": 2.5}, "n: expected a valid integer"),
        ("occam", '{"train_loss": 0, "bits": Infinity, "n": 5}', "bits: expected a finite"),
        ("holdout", {"values": [0.1, -1]}, "values[1]"),
        ("holdout", {"values": [0.1], "counts": [1, 2]}, "one count for each"),
        ("ws_network", NETWORK | {"kappa": 0.5, "eta": 1}, "kappa: expected greater"),
        ("ws_network", NETWORK | {"K": 3, "eta": 1}, "K: expected at most"),
        ("ws_product", PRODUCT | {"b": {"L": 1}}, "lacks b.p"),
        ("ws_product", PRODUCT | {"b": NETWORK | {"r": 1}}, "b.r"),
        ("ws_rate", {"ln_n_alpha": 2, "dW": 1, "dU": 1, "dV": 1}, "16 or more operators"),
        ("ws_sizes", {"eps": 1e-9, "dW": 99, "dU": 1, "dV": 1}, "beyond float64"),
        ("sobolev_kernel", {"d": 4, "s": 2, "distance": 1}, "an order above 2"),
        ("activation_norm", {"activation": "relu", "a": 1, "d": 1, "s": 1}, "leaky_softplus"),
        ("activation_norm", {"activation": "sine", "a": 1, "d": 1, "s": 1}, "between 0 and 1"),
        ("activation_norm", {"activation": "sine", "a": 0.5, "d": 1, "s": 10**9}, "s: expected"),
        ("koopman_lemma", LEMMA | {"Ws": [[[1, 2]]]}, "full column rank"),
        ("koopman_lemma", LEMMA | {"Ws": [[[1], [2]]]}, "as many columns"),
        ("koopman_lemma", LEMMA | {"Ws": [[[1], [2, 3]]]}, "Ws[0]: expected a list of rows"),
        ("burgers_sine", {"nu": 1e-30, "t": 1, "x": 0}, "limit"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_inputs_are_named(cli, formula, inputs, message):
    text = inputs if isinstance(inputs, str) else json.dumps(inputs)
    status, output, errors = cli("theory", formula, "--inputs", text)
    assert (status, output) == (2, "")
    assert message in errors
    assert len(errors.splitlines()) == 1
