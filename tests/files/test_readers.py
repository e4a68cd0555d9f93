"""Readers that users write, against NumPy's own files with the same arrays."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
import torch

import mnobench
from mnobench import InputError
from mnobench.api import Reader
from mnobench.registry import Registry
from mnobench.suite.plan import make_plan

PLUGIN = """
import json
from dataclasses import dataclass
import numpy as np
from mnobench.api import Reader

@dataclass(frozen=True, kw_only=True)
class {name}(Reader):
    endings = {endings}
    scale: float = {scale}

    def read(self, path):
        stored = json.loads(path.read_text())
        return {{k: self.scale * {factor} * np.array(v) for k, v in stored.items()}}
"""
RNG = np.random.default_rng(0)
ARRAYS = {"f": RNG.normal(size=(40, 8)), "g": RNG.normal(size=(40, 8))}
FIELDS = {"u": {"key": "f", "axes": "sample x"}, "y": {"key": "g", "axes": "sample x"}}


@pytest.fixture
def plugin(tmp_path):
    def write(name="Lab", endings=(".lab",), factor=1, scale="1.0"):
        text = PLUGIN.format(name=name, endings=repr(endings), factor=factor, scale=scale)
        (file := tmp_path / f"{name.lower()}_plugin.py").write_text(text.replace(" = \n", "\n"))
        return file

    return write


@pytest.fixture
def as_json(tmp_path):
    def write(name, arrays=ARRAYS):
        (tmp_path / name).write_text(json.dumps({k: v.tolist() for k, v in arrays.items()}))
        return tmp_path / name

    return write


def card(path, **settings):
    return {"name": "d", "family": "file", "settings": {"path": path, **FIELDS, **settings}}


def suite(entry, *plugins):
    return {"datasets": [entry], "models": ["mean"], "bounds": [], "plugins": list(plugins)}


def planned(entry, *plugins):
    return make_plan(suite(entry, *plugins), Registry.installed()).cells[0].dataset


def returning(make):
    @dataclass(frozen=True, kw_only=True)
    class Odd(Reader):
        def read(self, path):
            return make(path)

    return Odd


def test_a_plugins_reader_scores_as_numpys_file_does_and_an_edit_is_not_served_from_the_cache(
    plugin, as_json, save, tmp_path
):
    def mse(path, *plugins, workers=0):
        found = mnobench.run(suite(card(path), *plugins), out=tmp_path / "out", workers=workers)
        return found.mse.item()

    expected, path = mse(save("d.npz", ARRAYS)), as_json("d.LAB")
    assert mse(path, plugin(), workers=1) == expected
    assert mse(path, plugin(factor=2)) == pytest.approx(4 * expected)


def test_only_the_reader_that_is_used_is_in_the_id_and_the_key(plugin, as_json, save):
    def identity(*given):
        spec = planned(*given)
        return spec.id(()), spec.family.key

    ours, path, other = card(save("d.npz", ARRAYS)), as_json("d.lab"), plugin("Other", ".other")
    assert (
        identity(ours)
        == identity(ours, other)
        == identity(card(ours["settings"]["path"], reader=None))
    )
    first = identity(card(path), plugin())
    assert first == identity(card(path), plugin(), other)
    edited = identity(card(path), plugin(factor=2))
    assert edited[0] == first[0] and edited[1] != first[1]
    assert identity(card(path), plugin(scale=2.0))[0] != first[0]
    assert identity(card(path), plugin("Renamed"))[0] != first[0]


@pytest.mark.parametrize("place", ["path", "points"])
def test_the_reader_of_an_arrays_own_file_is_in_the_key(plugin, as_json, save, place):
    path = as_json("own.lab", ARRAYS | {"p": np.arange(8)})
    y = {"key": "g", "axes": "sample point", "points": {"path": path, "key": "p"}}
    own = {"u": FIELDS["u"] | {"path": path}} if place == "path" else {"y": y}
    spec = planned(card(save("d.npz", ARRAYS), **own), plugin())
    assert [part.name for part in spec.family.members] == ["npz", "lab"]


def test_a_users_reader_wins_and_two_of_them_are_an_error_until_one_is_named(plugin, as_json):
    path, first, second = as_json("d.npz"), plugin(endings="npz"), plugin("Rival", [".NPZ"])
    assert [part.name for part in planned(card(path), first).family.members] == ["lab"]
    with pytest.raises(
        InputError, match=r'"lab" of lab_plugin.py and .*"rival" of rival_plugin.py'
    ):
        planned(card(path), first, second)
    assert planned(card(path, reader="rival"), first, second).family.members[0].name == "rival"


def test_a_card_names_a_reader_with_its_settings_whatever_the_ending(
    plugin, as_json, save, drawn, caplog
):
    named = card(as_json("d.bin"), reader={"name": "lab", "settings": {"scale": 3}})
    got = drawn(planned(named, plugin(scale="")).family.component, "test")
    tripled = save("d.npz", {key: 3 * values for key, values in ARRAYS.items()})
    assert torch.equal(got.y, mnobench.dataset(card(tripled)).samples("test").y)
    assert not caplog.records
    with pytest.raises(InputError, match=r"d.bin: expected a name that ends in .*\.npz.*\.lab"):
        planned(card(as_json("d.bin")), plugin())


@dataclass
class Lazy:
    values: Any
    take: Any = lambda values, index: values[index]
    shape = property(lambda self: self.values.shape)
    dtype = property(lambda self: self.values.dtype)

    def __getitem__(self, index):
        return self.take(self.values, index)


@pytest.mark.parametrize("form", [Lazy, np.ndarray.tolist, torch.tensor, np.ma.array])
def test_any_form_of_array_gives_the_same_samples(save, form):
    path, reader = (
        save("d.npz", ARRAYS),
        returning(lambda _: {k: form(v) for k, v in ARRAYS.items()}),
    )
    ours, theirs = (mnobench.dataset(card(path, stride={"x": 3}, reader=r)) for r in (None, reader))
    assert torch.equal(ours.samples("test").y, theirs.samples("test").y)
    assert torch.equal(ours.train.inputs.u, theirs.train.inputs.u)


def test_masked_values_are_missing_and_not_data(save):
    masked = np.ma.array(ARRAYS["g"], mask=np.broadcast_to(np.arange(8) == 7, (40, 8)))
    reader = returning(lambda _: ARRAYS | {"g": masked})
    assert mnobench.dataset(card(save("d.npz", ARRAYS), reader=reader)).problem.v.size == 7


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda _: 1 / 0, "ZeroDivisionError: division by zero"),
        (lambda _: exit(3), "SystemExit: 3"),
        (lambda _: None, "expected a dict of arrays from `read`, got a NoneType"),
        (lambda _: {}, "expected one or more arrays"),
        (lambda _: {0: [1]}, "expected text as the name of each array, got 0"),
        (lambda _: ARRAYS | {"g": {"a": 1}}, "expected an array of numbers or text, got a dict"),
        (lambda _: ARRAYS | {"g": [[1], [1, 2]]}, "ValueError"),
        (lambda _: ARRAYS | {"g": Lazy(ARRAYS["g"], lambda v, _: v)}, "expected a slice"),
        (lambda _: ARRAYS | {"g": Lazy(ARRAYS["g"], lambda *_: {}["k"])}, "KeyError: 'k'"),
    ],
)
def test_a_faulty_reader_is_named_with_the_file(as_json, make, message):
    with pytest.raises(InputError, match=rf'd.lab: (g: )?the reader "odd" .* failed: {message}'):
        mnobench.dataset(card(as_json("d.lab"), reader=returning(make)))


@pytest.mark.parametrize("family", ["file", "table"])
def test_a_header_beside_a_folder_identifies_the_data(tmp_path, family):
    class Folder(returning(lambda path: dict(np.load(path / "a.npz")))):
        def other_files(self, path):
            return [path.with_suffix(".hdr")]

    (folder := tmp_path / "run.case").mkdir()
    np.savez(folder / "a.npz", f=ARRAYS["f"][:, 0], g=ARRAYS["g"][:, 0])
    fields = {name: field | {"axes": "sample"} for name, field in FIELDS.items()}
    settings = {"path": folder, "reader": Folder} | (
        fields if family == "file" else {"outputs": "g"}
    )
    files = planned({"family": family, "settings": settings}).family.component.files()
    assert list(files) == [folder / "a.npz", tmp_path / "run.hdr"]


def test_a_table_takes_a_readers_vectors_as_columns(tmp_path, as_json):
    columns = dict(zip("abc", ARRAYS["f"].T, strict=False)) | {
        "run": np.repeat(list("pqrstuvwxy"), 4)
    }
    rows = [",".join(map(str, row)) for row in (columns, *zip(*columns.values(), strict=True))]
    (tmp_path / "t.dat").write_text("\n".join(rows))

    def table(**settings):
        keys = {"path": tmp_path / "t.dat", "outputs": "c", "group": "run", **settings}
        return mnobench.dataset({"family": "table", "settings": keys}).samples("test")

    ours, theirs = table(), table(reader=returning(lambda _: columns))
    assert torch.equal(ours.y, theirs.y) and torch.equal(ours.inputs.u, theirs.inputs.u)
    with pytest.raises(
        InputError, match=r'columns of equal length from the reader "odd"; .* f \[40'
    ):
        table(reader=returning(lambda _: columns | ARRAYS))


def test_inspect_prints_a_suite_that_runs_with_the_plugin(cli, plugin, as_json, tmp_path):
    path = as_json("d.lab", {"input": ARRAYS["f"], "output": ARRAYS["g"]})
    status, said, _ = cli("data", "inspect", path, "p.svg", "--plot", "--plugin", plugin())
    assert status == 0 and "output  [40, 8] float64" in said
    assert "target y" in (tmp_path / "p.svg").read_text()
    (tmp_path / "s.yaml").write_text(said.partition("`mnobench run`:")[2])
    assert cli("run", "s.yaml", "--dry-run")[0] == 0
    columns = as_json("t.lab", {"a": np.arange(5), "b": np.ones(5)})
    assert "family: table" in cli("data", "inspect", columns, "--plugin", plugin())[1]


def test_score_reads_predictions_with_a_plugins_reader(cli, plugin, as_json, tmp_path):
    truth = mnobench.dataset({"card": "green", "n_test": 4}).samples("test").y.numpy()
    path = as_json("p.lab", {"test/y": truth})
    options = ["--set", "n_test=4", "--plugin", plugin(factor=1.25), "--out", "out"]
    assert cli("score", "green", path, *options)[0] == 0
    assert mnobench.load(tmp_path / "out").rel_l2.item() == pytest.approx(0.25)
