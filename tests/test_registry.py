import sys
from types import SimpleNamespace

import pytest

import support
from mnobench import Component, InputError, hookimpl
from mnobench.api import BoundEstimator
from mnobench.registry import Registry
from mnobench.suite.plan import make_plan
from support import small_suite

ANNOUNCE = """
from mnobench import Component, hookimpl

@hookimpl
def mnobench_components():
    return [Component(kind={kind!r}, name={name!r}, target={target!r})]
"""
PICKY = """
from dataclasses import dataclass
from mnobench.api import BoundEstimator

@dataclass(frozen=True, kw_only=True)
class Picky(BoundEstimator):
    level: int
    def estimate(self, trial): ...
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays out a package with one module as an installer would."""
    before = set(sys.modules)

    def call(package, source):
        module, site = package.replace("-", "_"), tmp_path / package
        info = site / f"{module}-1.2.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text(f"[mnobench]\nplugin = {module}\n")
        (site / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(site)

    yield call
    for name in set(sys.modules) - before:
        if name.startswith("pkg_"):
            del sys.modules[name]


def announce(kind="architecture", name="net", target="mnobench_models.mean:Mean"):
    return ANNOUNCE.format(kind=kind, name=name, target=target)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import no_such_library", "No module named 'no_such_library'"),
        ("raise SystemExit('bye')", "bye"),
        (announce(kind="modell"), 'unknown kind "modell"'),
        (announce().replace("mnobench_components", "mnobench_component"), "unknown hook"),
        (announce().replace("return [", "return ['net', "), "mnobench.Component"),
    ],
    ids=["import", "exit", "kind", "hook", "item"],
)
def test_a_broken_plugin_is_named_and_the_rest_work(install, caplog, cli, source, reason):
    install("pkg-good", announce(name="other"))
    install("pkg-bad", source)
    registry = Registry.installed()
    (warning,) = caplog.messages
    assert "pkg-bad" in warning and reason in warning
    assert registry.find("architecture", "other").version == "1.2"
    assert registry.has("architecture", "mno") and not registry.has("architecture", "net")
    status, output, _ = cli("plugin", "check", "pkg-bad")
    assert (status, reason in " ".join(output.split())) == (1, True)


def test_a_plugin_that_offers_nothing_fails_its_check(install, cli):
    install("pkg-quiet", announce().replace("@hookimpl", ""))
    status, output, _ = cli("plugin", "check", "pkg_quiet")
    assert (status, "@hookimpl" in output) == (1, True)
    status, _, errors = cli("plugin", "check", "pkg-quite")
    assert (status, "Did you mean" in errors) == (2, True)


def test_two_components_with_one_name_give_an_error_naming_both(install, cli):
    install("pkg-a", announce(name="my-net"))
    install("pkg-b", announce(name="My_Net", target="mnobench_models.mno:MNO"))
    with pytest.raises(InputError, match=r"both pkg-b and pkg-a"):
        make_plan(small_suite(models=["my-net"]), Registry.installed())
    assert make_plan(small_suite(bounds=[]), Registry.installed()).cells
    assert cli("plugin", "check", "pkg-a")[0] == 1


def test_a_component_is_imported_only_when_used(install):
    install("pkg-lazy", announce(target="no_such_library:Net"))
    entry = Registry.installed().find("architecture", "net")
    with pytest.raises(InputError, match='"net" of pkg-lazy failed to import'):
        entry.load()


def test_default_bounds_leave_out_those_that_cannot_run(install, caplog):
    install("pkg-gone", announce(kind="bound", name="gone", target="no_such_library:Gone"))
    install("pkg-picky", PICKY + announce(kind="bound", name="picky", target="pkg_picky:Picky"))
    bounds = make_plan(small_suite(), Registry.installed()).cells[0].bounds
    assert {"holdout", "gone", "picky"} & {bound.name for bound in bounds} == {"holdout"}
    assert "pkg-gone" in caplog.text and '"level" is required' in caplog.text


def test_the_same_plugin_twice_is_harmless():
    def plugin():
        components = [Component(kind="metric", name="m", target="a:B")]
        return SimpleNamespace(mnobench_components=hookimpl(lambda: components))

    registry, first = Registry(), plugin()
    for each in (first, first, plugin()):
        registry.add(each, package="p")
    assert registry.find("metric", "m").target == "a:B"


def test_names_are_found_in_any_spelling_and_misspellings_get_the_nearest():
    registry = Registry.installed()
    assert registry.find("family", "Heat_Burgers").name == "heat-burgers"
    with pytest.raises(InputError, match='Did you mean "deeponet"'):
        registry.find("architecture", "deponet")


def test_a_users_name_shadows_a_shipped_one_with_one_warning(caplog):
    class Mine(BoundEstimator):
        def estimate(self, trial):
            raise NotImplementedError

    registry = Registry.installed()
    registry.add(support.plugin(holdout=Mine), package="theirs")
    assert [registry.find("bound", "holdout").load() for _ in range(2)] == [Mine, Mine]
    assert caplog.messages == ['the bound "holdout" of theirs is used in place of mnobench\'s own']
