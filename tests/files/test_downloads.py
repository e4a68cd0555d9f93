"""Cards with a `url`, against a server on this machine."""

import hashlib
import io
import json
import os
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import yaml

import mnobench
from mnobench import InputError
from mnobench.identity import contents

PAIR = {"u": {"key": "f", "axes": "sample x"}, "y": {"key": "p", "axes": "sample x"}}
RUN = ("--model", "mean", "--bound", "holdout", "--workers", 0, "--out", "out")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if (content := self.server.files.get(self.path)) is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(content) + 99 * ("cut" in self.path)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Server(HTTPServer):
    def offer(self, name, content, algorithm="sha256"):
        """The settings that download this content."""
        self.files[f"/{name}"] = content
        digest = hashlib.new(algorithm, content).hexdigest()
        return {"url": f"http://127.0.0.1:{self.server_port}/{name}", algorithm: digest}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked = {}, []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MNOBENCH_DATA", str(tmp_path / "kept" / "data"))
    (tmp_path / "kept" / "data").mkdir(parents=True)
    return tmp_path / "kept" / "data"


def npz(seed=0, size=8):
    f, p = np.random.default_rng(seed).normal(size=(2, 30, size))
    np.savez(buffer := io.BytesIO(), f=f, p=p)
    return buffer.getvalue()


def packed(ending, members):
    """An archive of these contents. In a tar file, a text is the target of a link."""
    buffer = io.BytesIO()
    if ending == "zip":
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return buffer.getvalue()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def card(name="c", **settings):
    Path(f"{name}.yaml").write_text(yaml.dump({"family": "file", "settings": PAIR | settings}))
    return f"{name}.yaml"


@pytest.mark.parametrize("algorithm", ["sha256", "md5"])
def test_fetch_downloads_once(cli, server, folder, algorithm):
    name = card(path="mine.npz", **server.offer("17?download=1", npz(), algorithm))
    status, output, errors = cli("data", "fetch", name)
    assert (status, output) == (0, f"{folder / 'mine.npz'}\n")
    assert "Downloading mine.npz" in errors and "4.3 kB of 4.3 kB" in errors
    assert cli("data", "fetch", name) == (0, output, "") and len(server.asked) == 1
    assert [path.read_bytes() for path in folder.iterdir()] == [npz()]
    assert (folder / "mine.npz").stat().st_mode == Path(name).stat().st_mode


def test_a_run_downloads_and_is_that_of_the_local_file(cli, server):
    def record(name):
        assert cli("run", "--dataset", name, *RUN)[0] == 0
        return json.loads(cli("report", "out", "--format", "json")[1])[0]

    remote = record(card(**server.offer("d.npz", npz())))
    assert "1 cached" in cli("run", "--dataset", "c.yaml", *RUN, "--dry-run")[1]
    Path("d.npz").write_bytes(npz())
    local = record(card(path="d.npz"))
    assert all(remote[key] == local[key] for key in ("dataset_id", "metrics", "warnings"))


def test_nothing_but_fetch_and_a_run_downloads(cli, server, folder):
    name = card(**server.offer("d.npz", npz()))
    for command in (("run", "--dataset", name, "--dry-run"), ("data", "export", name, "e.npz")):
        status, _, errors = cli(*command)
        assert status == 2 and f"{folder} (MNOBENCH_DATA) lacks d.npz. `mnobench data fe" in errors
    with pytest.raises(InputError, match="data fetch"):
        mnobench.dataset(name)
    assert server.asked == []


@pytest.mark.parametrize("chosen", [("--dataset", "a"), ("--model", "on-a")])
def test_only_the_cards_that_run_are_downloaded(cli, server, chosen):
    cards = [{"name": n, "card": card(n, **server.offer(f"{n}.npz", npz()))} for n in "ab"]
    models = [{"name": f"on-{n}", "architecture": "mean", "datasets": [n]} for n in "ab"]
    Path("s.yaml").write_text(yaml.dump({"datasets": cards, "models": models, "bounds": []}))
    assert cli("run", "s.yaml", *chosen, "--workers", 0)[0] == 0
    assert server.asked == ["/a.npz"]


def test_a_run_that_cannot_finish_downloads_nothing(cli, server):
    first = card("a", **server.offer("a.npz", npz()))
    second = card("b", url=server.offer("b.npz", npz())["url"])
    assert cli("run", "--dataset", first, "--dataset", second, *RUN)[0] == 2
    assert cli("run", "--dataset", first, "--model", "maen")[0] == 2
    assert server.asked == []


def test_without_a_checksum_the_user_fetches_it(cli, server, folder):
    url = server.offer("page", b"<html>")["url"]
    name = card(path="d.npz", url=url)
    status, _, errors = cli("data", "fetch", name)
    assert status == 2 and url in errors and f"{folder} (MNOBENCH_DATA) lacks d.npz" in errors
    (folder / "d.npz").write_bytes(npz())
    status, output, _ = cli("run", "--dataset", name, *RUN)
    assert status == 0 and "no checksum says" in output and server.asked == []


@pytest.mark.parametrize(
    ("name", "served", "message"),
    [("d.npz", b"<html>", "does not match"), ("d.npz", None, "404"), ("cut.npz", npz(), "broken")],
    ids=["other", "absent", "cut"],
)
def test_a_broken_download_leaves_nothing(cli, server, folder, name, served, message):
    settings = server.offer(name, npz())
    server.files[f"/{name}"] = served
    status, _, errors = cli("data", "fetch", card(**settings))
    assert status == 2 and message in errors and settings["url"] in errors
    assert list(folder.iterdir()) == []


def test_an_interrupted_download_leaves_nothing(cli, server, folder, monkeypatch):
    def interrupt(*_):
        assert any(path.is_file() for path in folder.rglob("*"))
        raise KeyboardInterrupt

    monkeypatch.setattr("mnobench_files.remote.download._Meter.update", interrupt)
    assert cli("data", "fetch", card(**server.offer("d.npz", npz())))[0] == 130
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("name", ["d.npz", "d.zip"])
def test_another_file_of_that_name_is_refused_and_kept(cli, server, folder, name):
    (folder / name).write_bytes(npz(1))
    status, _, errors = cli("data", "fetch", card(path="d.npz", **server.offer(name, npz(), "md5")))
    assert status == 2 and hashlib.md5(npz(1)).hexdigest() in errors
    assert [path.read_bytes() for path in folder.iterdir()] == [npz(1)] and server.asked == []


def test_a_large_file_is_hashed_once(cli, server, monkeypatch):
    name = card(**server.offer("d.npz", npz(size=3000), "md5"))
    assert cli("data", "fetch", name)[0] == 0
    contents._cached_hash.cache_clear()
    monkeypatch.setattr("pooch.hashes.file_hash", None)
    monkeypatch.setattr("pooch.file_hash", None)
    plain, hashed = contents._hash, []
    monkeypatch.setattr(contents, "_hash", lambda p, a: hashed.append(p.name) or plain(p, a))
    assert cli("run", "--dataset", name, *RUN)[0] == 0 and "d.npz" not in hashed


def test_each_array_may_have_its_own_file(cli, server, folder, rng):
    arrays = {
        "u.npy": rng.normal(size=(30, 5)),
        "y.npy": rng.normal(size=(30, 6)),
        "x.npy": rng.random(6),
    }
    offers = {}
    for name, values in arrays.items():
        np.save(buffer := io.BytesIO(), values)
        offers[name] = server.offer(f"id{len(offers)}", buffer.getvalue())
    name = card(
        u={"path": "u.npy", "axes": "sample x"},
        y={"path": "y.npy", "axes": "sample point", "points": {"path": "x.npy"}},
        rows={"test": [-5, None]},
        **{key: {n: offer[key] for n, offer in offers.items()} for key in ("url", "sha256")},
    )
    assert sorted(cli("data", "fetch", name)[1].split()) == sorted(str(folder / n) for n in arrays)
    test = mnobench.dataset(name).samples("test")
    np.testing.assert_allclose(test.inputs.u[:, 0, :, 0], arrays["u.npy"][-5:], rtol=1e-6)
    np.testing.assert_allclose(test.inputs.x[0, 0, :, 0], arrays["x.npy"], rtol=1e-6)


def test_a_table_is_downloaded_too(cli, server, folder, rng):
    text = "a,b\n" + "".join(f"{a},{b}\n" for a, b in rng.normal(size=(30, 2)))
    settings = server.offer("my%20table.csv", text.encode()) | {"outputs": "b"}
    assert cli("data", "fetch", "table", "--set", f"settings={json.dumps(settings)}")[0] == 0
    assert (folder / "my table.csv").read_text() == text


@pytest.mark.parametrize("ending", ["zip", "tar.gz"])
def test_an_archive_serves_all_cards_that_name_it(cli, server, folder, ending):
    members = {"top/train/d.npz": npz(0), "top/test/d.npz": npz(1), "top/a1.npz": npz(2)}
    offer = server.offer(f"all.{ending}", packed(ending, members))
    for paths, seeds in (
        ({"path": "train/d.npz", "test_path": "test/d.npz"}, [0, 1]),
        ({"path": "a*.npz"}, [2]),
    ):
        status, output, _ = cli("data", "fetch", card(**paths, **offer))
        assert status == 0
        assert [Path(path).read_bytes() for path in output.split()] == [*map(npz, seeds)]
    assert len(server.asked) == len(list(folder.iterdir())) == 1
    assert "in several folders" in cli("data", "fetch", card(path="d.npz", **offer))[2]
    assert "b.npz is not in" in cli("data", "fetch", card(path="b.npz", **offer))[2]


def test_archives_of_one_name_do_not_mix(cli, server):
    for seed in (0, 1):
        offer = server.offer(f"{seed}/data.zip", packed("zip", {"d.npz": npz(seed)}))
        path = cli("data", "fetch", card(path="d.npz", **offer))[1].strip()
        assert Path(path).read_bytes() == npz(seed)


def test_an_archive_that_is_there_is_unpacked_and_kept(cli, server, folder):
    (folder / "all.zip").write_bytes(content := packed("zip", {"d.npz": npz()}))
    assert cli("data", "fetch", card(path="d.npz", **server.offer("all.zip", content)))[0] == 0
    assert server.asked == [] and (folder / "all.zip").read_bytes() == content


@pytest.mark.parametrize("ending", ["zip", "tgz"])
@pytest.mark.parametrize("member", ["../../../out.txt", "{kept}/out.txt", "a\\..\\..\\out.txt"])
def test_an_archive_cannot_write_outside(cli, server, folder, ending, member):
    content = packed(ending, {"d.npz": npz(), member.format(kept=folder.parent): b"x"})
    status, _, errors = cli(
        "data", "fetch", card(path="d.npz", **server.offer(f"a.{ending}", content))
    )
    assert status == 2 and "outside the archive's folder" in errors
    assert list(folder.parent.rglob("*")) == [folder]


def test_links_and_damage_in_an_archive_are_refused(cli, server, folder):
    linked = packed("tgz", {"up": str(folder.parent), "up/out.txt": b"x", "d.npz": npz()})
    for name, content, message in (
        ("a.tgz", linked, "'up' is a link"),
        ("a.tgz", packed("tgz", {"d.npz": npz()})[:-200], "cannot be unpacked"),
        ("a.zip", b"<html>", "cannot be unpacked"),
    ):
        status, _, errors = cli("data", "fetch", card(path="d.npz", **server.offer(name, content)))
        assert status == 2 and message in errors and list(folder.parent.rglob("*")) == [folder]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"url": "{}/..%2Fd.npz"}, "without a folder"),
        ({"url": "{}/%2E%2E"}, "without a folder"),
        ({"url": "{}/..%2Fd.zip", "path": "d.npz"}, "without a folder"),
        ({"url": {"../d.zip": "{}/d"}, "path": "d.npz"}, "without a folder"),
        ({"url": "{}/d", "path": "d*.npz"}, "or a pattern"),
        ({"url": {"e.npz": "{}/d"}, "path": "d.npz"}, '"e.npz" is no archive'),
        ({"url": "{}/d", "path": "a/d.npz", "test_path": "b/d.npz"}, "two of the files are named"),
        ({"url": "{}/d.zip"}, '"path" is required'),
        ({"url": "{}/"}, '"path" is required'),
        ({"url": "d.npz"}, "starts with https://"),
        ({"url": "{}/d.npz", "md5": "ab"}, "32 hexadecimal digits"),
        ({"url": "{}/d.npz", "md5": "ab" * 16}, "sha256 and md5 exclude each other"),
    ],
)
def test_bad_settings_are_refused_before_any_request(cli, server, folder, settings, message):
    text = json.dumps(settings).replace("{}", server.offer("", b"")["url"].rstrip("/"))
    status, _, errors = cli("data", "fetch", card(**json.loads(text), sha256="ab" * 32))
    assert status == 2 and "c.yaml: settings" in errors and message in errors
    assert server.asked == [] and list(folder.parent.rglob("*")) == [folder]


def test_a_folder_that_cannot_be_made_is_an_error(cli, server, monkeypatch):
    name = card(**server.offer("d.npz", npz()))
    monkeypatch.setenv("MNOBENCH_DATA", name)
    status, _, errors = cli("data", "fetch", name)
    assert status == 2 and os.environ["MNOBENCH_DATA"] in errors and server.asked == []


def test_a_generated_card_has_nothing_to_fetch(cli):
    status, output, errors = cli("data", "fetch", "green")
    assert (status, output) == (0, "") and "nothing to fetch" in errors
