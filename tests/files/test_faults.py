"""Bad files and cards, and files that are large or hold code."""

import os
import pickle
import subprocess
import sys

import h5py
import numpy as np
import pytest
import torch
import yaml

from mnobench import InputError

U, Y = {"key": "a", "axes": "sample x"}, {"key": "b", "axes": "sample x"}
CONTAINERS = ["f.npz", "f.h5", "f.mat", "f.v73.mat", "f.pt"]


@pytest.fixture
def refusal(cli, tmp_path):
    """The one line with which `mnobench run` refuses a file."""

    def line(path, **settings):
        card = {"family": "file", "settings": {"path": path.name, "u": U, "y": Y, **settings}}
        (tmp_path / "s.yaml").write_text(yaml.dump({"datasets": [card], "models": ["mean"]}))
        status, output, errors = cli("run", "s.yaml", "--workers", 0)
        assert (status, output, errors.count("\n")) == (2, "", 1), errors
        assert path.name in errors and not (tmp_path / "results").exists()
        return errors

    return line


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_wrong_key_nan_or_shape_gives_one_line(save, refusal, rng, name):
    a, b = rng.random((2, 20, 6))
    line = refusal(save(name, a=a, sol=b))
    assert 'expected the key "b"; found a [20, 6], sol [20, 6]' in line
    line = refusal(save(name, a=a, b=b[1:]))
    assert 'b: expected as many entries along "sample" as a [20, 6]; its shape is [19, 6]' in line
    line = refusal(save(name, a=a, b=b.reshape(20, 2, 3)))
    assert "b: expected one name in `axes` for each axis" in line and "[20, 2, 3]" in line
    b[13, 2] = np.nan
    line = refusal(save(name, a=a, b=b))
    assert "b: expected finite" in line and "at sample 13; its shape is [20, 6]" in line


@pytest.mark.parametrize("name", [*CONTAINERS, "f.npy"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.95])
def test_a_truncated_file_gives_one_line(save, refusal, rng, name, share):
    path = save(name, data=rng.random((40, 30)))
    os.truncate(path, int(share * path.stat().st_size))
    assert "damaged" in refusal(path)


def test_damage_inside_an_array_names_its_key(save, refusal, rng):
    path = save("f.v73.mat", a=rng.random((40, 30)), b=rng.random((40, 30)))
    with h5py.File(path) as file:
        chunk = file["b"].id.get_chunk_info(0)
    with path.open("r+b") as file:
        file.seek(chunk.byte_offset + chunk.size // 2)
        file.write(bytes(64))
    assert "b [40, 30]: truncated or damaged" in refusal(path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"strides": {"x": 2}}, 'unknown key. Did you mean "stride"'),
        ({"y": Y | {"axis": "x"}}, 'unknown key. Did you mean "axes"'),
        ({"y": Y | {"axes": "sample c"}}, 'no axis is named "c"'),
        ({"y": Y | {"axes": "x x"}}, '"x" is named twice'),
        ({"y": Y | {"axes": "t x"}}, 'an axis "sample"'),
        ({"y": Y | {"axes": "sample point"}}, "`points`, the key of the coordinates"),
        ({"y": Y | {"axes": "sample _"}}, 'one entry along "_"'),
        ({"y": Y | {"key": "huge"}}, "finite float32 numbers"),
        ({"y": Y | {"stride": {"t": 2}}}, 'an axis "t" to stride'),
        ({"u": []}, "or else a key for `u`"),
        ({"u": U | {"test_key": "a"}}, "y needs one too"),
        ({"u": [], "y": []}, r"axes cannot be told from a \[20, 6\]"),
        ({"stride": {"t": 2}}, 'no axis "t" to stride'),
        ({"slice": {"x": [9, 12]}}, 'one or more entries along "x"'),
        ({"slice": {"sample": [0, 1]}}, "one sample is too few"),
        ({"grid": {"y": {"periodic": True}}}, 'has an axis "y"'),
        ({"grid": {"x": {"key": "a"}}}, "one vector of finite coordinates"),
        ({"input_frames": 2}, "input_frames has no effect"),
        ({"score_inputs": True}, "score_inputs has no effect"),
        ({"split": "operator"}, "there is only one"),
        ({"test": 0.5, "validation": 0.5}, "nothing to train on"),
        ({"alpha_by_file": {"other.npz": 1}}, 'no file is named "other.npz"'),
        ({"test_path": "gone*.npz"}, r"gone\*.npz: no such file"),
    ],
)
def test_a_card_that_cannot_be_met_is_refused(save, family, drawn, rng, settings, message):
    a, b = rng.random((2, 20, 6))
    path = save("f.npz", a=a, b=b, huge=1e300 * b)
    with pytest.raises(InputError, match=message):
        drawn(family(path, **{"u": U, "y": Y} | settings))


def test_files_that_disagree_are_refused_with_both_shapes(save, family, rng):
    first = save("1.npz", a=rng.random((9, 6, 1)), b=rng.random((9, 6)))
    second = save("2.npz", a=rng.random((9, 6, 2)), b=rng.random((9, 6)))
    fields = {"u": U | {"axes": "sample x channel"}, "y": Y, "alpha": []}
    for read in (family([first, second], **fields), family(first, test_path=second, **fields)):
        with pytest.raises(
            InputError, match=r"2.npz: .* 1.npz, a \[9, 6, 1\]; found a \[9, 6, 2\]"
        ):
            read.problem()


class Folder:
    """Makes a folder if it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_no_file_runs_code(save, family, refusal, rng, tmp_path):
    a, b = rng.random((2, 20, 6))
    objects = np.array([Folder(tmp_path / "ran")])
    torch.save({"a": torch.tensor(a), "b": objects[0]}, tmp_path / "f.pt")
    assert "could run code" in refusal(tmp_path / "f.pt")
    assert "could run code" in refusal(save("f.npz", a=a, b=objects))
    refusal(save("f.npy", data=objects))
    assert family(save("g.npz", a=a, b=b, notes=objects), u=U, y=Y).size("train") == 12
    assert not (tmp_path / "ran").exists()
    pickle.loads(pickle.dumps(objects))
    assert (tmp_path / "ran").exists()


def test_sizes_past_the_limits_are_refused(family, tmp_path):
    for shape, message in (((2**40, 4), "10,000,000 samples"), ((4, 2**40), "67,108,864 points")):
        with h5py.File(tmp_path / "f.h5", "w") as file:
            for key in "ab":
                file.create_dataset(key, shape, "f4", chunks=(4, 4))
        with pytest.raises(InputError, match=message):
            family(tmp_path / "f.h5", u=U, y=Y).problem()


READ_EIGHT = """
import sys, threading, psutil
from pathlib import Path
from mnobench.api import Draw
from mnobench_files.family import FileFamily

family = FileFamily(path=(Path(sys.argv[1]),))  # this imports the readers, and opens no file
process, done = psutil.Process(), threading.Event()
seen = [process.memory_info().rss]

def watch():
    while not done.wait(0.002):
        seen.append(process.memory_info().rss)

threading.Thread(target=watch, daemon=True).start()
samples = family.draw(Draw(n_alpha=8))
done.set()
print(max(seen) - seen[0], *samples.y.shape)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs sparse files")
@pytest.mark.parametrize("gigabytes", [1, pytest.param(20, marks=pytest.mark.slow)])
def test_eight_samples_of_a_large_file_take_little_memory(tmp_path, gigabytes):
    path = tmp_path / "1D_Burgers_Sols_Nu0.01.hdf5"
    with h5py.File(path, "w") as file:
        file["x-coordinate"] = np.arange(1024) / 1024
        sparse = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        sparse.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
        file.create_dataset("tensor", (1250 * gigabytes, 201, 1024), "f4", dcpl=sparse)[-1] = 0
    assert path.stat().st_size > gigabytes * 1e9
    output = subprocess.check_output([sys.executable, "-c", READ_EIGHT, path], text=True)
    path.unlink()
    added, *shape = map(int, output.split())
    assert shape == [8, 1, 200 * 1024, 1]
    assert added < 200e6
