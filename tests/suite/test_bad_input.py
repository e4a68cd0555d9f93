"""A faulty suite or card gives one message that names the file and the key."""

import copy
from contextlib import suppress
from dataclasses import fields

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mnobench import InputError
from mnobench.api import Recipe
from mnobench.registry import Registry
from mnobench.suite.document import parse_yaml
from mnobench.suite.overrides import Overrides
from mnobench.suite.plan import make_plan
from mnobench.suite.schema import BoundEntry, Card, ModelEntry, Suite

REGISTRY = Registry.installed()
DATA, MODELS = "datasets: [green]\n", "models: [mean]\n"
GOOD = DATA + MODELS
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 12)
)
THOUSAND = list(range(1, 1001))


def dataset(keys):
    return f"{MODELS}datasets: [{{{keys}}}]"


def model(keys):
    return f"{DATA}models: [{{{keys}}}]"


FAULTS = [
    (DATA + "models: [deponet]", 'models[0]: no architecture is named "deponet". Did you mean'),
    (MODELS + "datasets: [gren]", 'datasets[0]: no dataset is named "gren". Did you mean "green"'),
    (GOOD + "bounds: [holdot]", 'bounds[0]: no bound is named "holdot". Did you mean "holdout"'),
    (GOOD + "rank_by: rel_l3", 'rank_by: no metric is named "rel_l3". Did you mean "rel_l2"'),
    (GOOD + "seds: [0]", 'seds: unknown key. Did you mean "seeds"'),
    (model("name: mno, settings: {widht: 8}"), "models[0].settings.widht: unknown key. Did you"),
    (model("name: mno, datasets: [gren]"), "models[0].datasets[0]: the suite has no data set"),
    (model("name: mno, bounds: [{name: holdout, x: 1}]"), "models[0].bounds[0].x: unknown key"),
    (model("name: mno, search: {width: [8]}"), "models[0].search: set the suite's `trials`"),
    ("trials: 2\n" + model("name: mno, search: {width: 8}"), "search.width: expected a list"),
    ("trials: 2\n" + model("name: mno, search: {width: [0]}"), "search.width: expected a number"),
    (GOOD + "steps: 50", 'steps: unknown key. Did you mean "training.steps"'),
    (model("name: mno, width: 8"), "go under `settings`"),
    (MODELS + "datasets: [heat.npz]", "'heat.npz' is a data file. `mnobench data inspect`"),
    (DATA + "models: [net.py]", "List the file under `plugins`"),
    (DATA + "models:\n- name: mno\n\xa0\xa0parameters: 9", "line 4: it is indented with other"),
    ("name:\xa0s\n" + GOOD, "The file holds no-break spaces"),
    (GOOD + MODELS, 'line 3: the key "models" is already set on line 2'),
    (GOOD + "Models: [mno]", 'Models: the key "models" is set twice'),
    (DATA + "models: [mno, mno]", 'models: "mno" appears 2 times'),
    (GOOD + "training: {steps: many}", "training.steps: expected a valid integer, got 'many'"),
    (GOOD + "training: {steps: yes}", "training.steps: expected a number, got true"),
    (GOOD + "training: {steps: 1:30}", "training.steps: expected a valid integer, got '1:30'"),
    (GOOD + "training: {lr: .nan}", "training.lr: expected a finite number"),
    (GOOD + "training: [steps]", "training: expected keys with values"),
    (GOOD + "seeds: 3", "seeds: expected a list of the seeds themselves"),
    (GOOD + "seeds: [1, 1]", "seeds: expected one or more, each once"),
    (GOOD + "seeds: [99999999999]", "seeds[0]: expected a number less than"),
    (GOOD + "timeout: 0", "timeout: expected a number greater than 0"),
    (dataset("name: green, n_alpha: -4"), "datasets[0].n_alpha: expected a number greater than"),
    (dataset("name: green, n_u: [4, 2.5]"), "datasets[0].n_u: expected a valid integer"),
    (dataset("name: green, n_test: 1e12"), "datasets[0].n_test: expected a number less than"),
    (dataset("name: green, settings: {lengths: [1]}"), "settings.lengths: expected more items"),
    (dataset("name: green, settings: {nodes: 1e18}"), "datasets[0].settings"),
    (dataset("family: file"), 'datasets[0].settings: the key "path" is required'),
    (dataset("family: file, settings: {path: gone.npz}"), "gone.npz"),
    (
        dataset('family: file, settings: {path: "a\\0b"}'),
        "settings.path: 'a\\x00b' is not a usable",
    ),
    (MODELS + "datasets: [gone.yaml]", "gone.yaml: No such file"),
    (GOOD + "plugins: [gone.py]", "gone.py: No such file"),
    (GOOD + "plugins: [package]", "expected a .py file"),
    ("", "datasets: expected at least one"),
    ("- green", "expected keys with values"),
    ("models: [mean\n", "line 2"),
    (GOOD + "name: !!python/object/apply:os.getcwd []\nx: !!python/name:os.getcwd", "line"),
    ("#" * 300_000, "larger than the limit of 256 KiB"),
    ("models: " + "[" * 100_000, "nested more than 32 levels"),
    (BOMB, "aliases expand to more than 100,000 values"),
    ("models: &a [*a]", "an alias refers to a value that contains it"),
    (dataset(f"name: green, n_alpha: {THOUSAND}, n_u: [1, 2]"), "must have 1 to 1,000 points"),
    (f"seeds: {THOUSAND}\n" + dataset(f"name: green, n_u: {THOUSAND}"), "limit of 100,000 cells"),
    (GOOD + "trials: 1e9", "limit of 100,000 cells"),
    (DATA + f"models: [{'mno, ' * 1001}]", "models: more than the limit of 1,000 entries"),
    (
        "trials: 2\n" + model(f"name: mno, search: {{P: {THOUSAND}, H: {THOUSAND}}}"),
        "models[0].search: expected 1 to 10,000 combinations",
    ),
]


@pytest.mark.parametrize(("text", "message"), FAULTS, ids=[m[:50] for _, m in FAULTS])
def test_one_message_and_nothing_touched(cli, tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(text)
    (earlier := tmp_path / "out" / "records" / "green.mean.0.json").parent.mkdir(parents=True)
    earlier.write_text("earlier")
    status, output, errors = cli("run", "s.yaml", "--out", "out")
    assert (status, output) == (2, "")
    assert errors.startswith("error: s.yaml: ") and errors.count("\n") == 1
    assert message in errors
    assert [p for p in (tmp_path / "out").rglob("*") if p.is_file()] == [earlier]
    assert earlier.read_text() == "earlier"


@pytest.mark.parametrize(
    ("card", "message"),
    [
        ("family: green\nn_alpha: -1", "card.yaml: n_alpha: expected a number greater"),
        ("family: green\nnalpha: 1", 'card.yaml: nalpha: unknown key. Did you mean "n_alpha"'),
        ("family: green\nsettings: {nodes: few}", "card.yaml: settings.nodes: expected a valid"),
        ("family: green\ntraining: {steps: 0}", "card.yaml: training.steps: expected a number"),
        ("family: gren", 'card.yaml: family: no family is named "gren"'),
        ("n_alpha: 4", "card.yaml: a card needs a `family`"),
        ("card: card.yaml\nfamily: green", "cannot build on another `card`"),
    ],
)
def test_a_fault_in_a_card_is_laid_to_the_card(tmp_path, card, message):
    (tmp_path / "card.yaml").write_text(card)
    (tmp_path / "s.yaml").write_text(MODELS + "datasets: [card.yaml]")
    with pytest.raises(InputError) as raised:
        make_plan(tmp_path / "s.yaml", REGISTRY)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["gone.yaml"], "gone.yaml: No such file"),
        (["quik"], 'Did you mean "quick"'),
        (["x" * 5000], "no suite is named"),
        (["--set", "steps"], "--set steps: expected KEY=VALUE"),
        (["--set", "trails=2"], '--set trails=2: unknown key. Did you mean "trials"'),
        (["--set", "seeds=3"], "--set seeds=3: expected a list"),
        (["--set", "training.step=2"], "with --set: datasets[0].training.step: unknown key"),
        (["--set", "models.mnoo.settings.P=2"], 'NAME in use. Did you mean "mno"'),
        (["--model", "mnoo"], 'error: the suite "quick" with --model: models[0]: no architecture'),
        (["--set", "steps=50"], 'Did you mean "training.steps"'),
        (["--set", "width=8"], "models.NAME.settings.KEY"),
        (["green"], "`mnobench run --dataset green`"),
        (["mno"], "`mnobench run --model mno`"),
        (["heat.H5"], "is a data file"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_on_the_command_line(cli, options, message):
    status, _, errors = cli("run", *options)
    assert (status, message in errors) == (2, True), errors


SUITE = {
    "name": "s",
    "seeds": [0, 1],
    "trials": 2,
    "datasets": [
        {"name": "d", "card": "card.yaml", "n_u": [1, 2], "settings": {"inputs": {"modes": 2}}}
    ],
    "models": [
        {
            "name": "m",
            "architecture": "mno",
            "search": {"training.lr": [0.1, 0.2]},
            "datasets": ["d"],
            "bounds": [{"name": "b", "bound": "holdout", "settings": {"method": "kl"}}],
        }
    ],
    "bounds": ["holdout"],
    "metrics": ["mse"],
    "training": {"steps": 5},
}
CARD = {"family": "green", "n_alpha": 4, "settings": {"lengths": [0.5, 1]}, "training": {"lr": 1}}
KEYS = sorted(
    {f.name for cls in (Suite, Card, ModelEntry, BoundEntry, Recipe) for f in fields(cls)}
)
words = st.sampled_from([*KEYS, "green", "mno", "file", "card.yaml", "~x/", "a.py", "\0", "\ud800"])
scalars = st.one_of(
    words,
    st.none(),
    st.booleans(),
    st.sampled_from([-1, 0, 1, 3, 2**70, 1e300, 0.5, float("inf"), float("nan")]),
    st.text("a.[-, ", max_size=3),
    st.dates(),
    st.binary(max_size=2),
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(scalars, inner, max_size=2),
    max_leaves=4,
)


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


def plan_or_refusal(folder, suite, card, overrides=None):
    """Anything but a plan or an `InputError` fails the test."""
    (folder / "s.yaml").write_text(yaml.safe_dump(suite))
    (folder / "card.yaml").write_text(yaml.safe_dump(card))
    try:
        assert make_plan(folder / "s.yaml", REGISTRY, overrides).cells
    except InputError as error:
        return str(error)


def test_the_samples_are_sound(tmp_path):
    assert plan_or_refusal(tmp_path, SUITE, CARD) is None


reuses_its_folder = settings(
    max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@reuses_its_folder
@given(st.data(), values)
def test_no_changed_value_ends_in_a_traceback(tmp_path, data, value):
    suite, card = copy.deepcopy((SUITE, CARD))
    found = [*containers(suite), *containers(card)]
    target = found[data.draw(st.integers(0, len(found) - 1))]
    if isinstance(target, dict):
        target[data.draw(st.sampled_from(list(target)) | words)] = value
    else:
        target[0] = value
    message = plan_or_refusal(tmp_path, suite, card)
    assert message is None or ".yaml: " in message


@reuses_its_folder
@given(
    st.sampled_from(["", "models.m.", "datasets.d.", "bounds.b.", "training.", "settings."]),
    st.lists(st.sampled_from(KEYS), min_size=1, max_size=2),
    values,
)
def test_no_assignment_ends_in_a_traceback(tmp_path, prefix, keys, value):
    text = yaml.safe_dump(value, default_flow_style=True)
    overrides = Overrides(assignments=[f"{prefix}{'.'.join(keys)}={text}", "n_test=4"])
    assert plan_or_refusal(tmp_path, SUITE, CARD, overrides) != ""


TOKENS = (
    "[ ] { } : , - ? &a *a << ! !!int !!float !!set !!omap !!timestamp !!binary !!bool | > ' \" "
)
TOKENS += "% --- name 0x 0b_ 1e 1:2 . = _ 2026-13-01 \\U99999999 \\"


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*TOKENS.split(), " ", " ", ": ", "\n", "\t"]), max_size=8))
def test_no_text_ends_in_a_traceback(tokens):
    with suppress(InputError):
        parse_yaml("".join(tokens).encode(), "s.yaml")


def test_a_suite_in_place_of_a_card_is_called_that(tmp_path):
    (tmp_path / "study.yaml").write_text("plugins: []\nDatasets: [green]\nmodels: [mean]")
    with pytest.raises(InputError, match=r"study\.yaml: this file is a suite"):
        make_plan({"datasets": [tmp_path / "study.yaml"], "models": "mean"}, Registry.installed())
