"""Settings that name other components."""

import pickle
from dataclasses import dataclass

import pytest
from torch import nn

import mnobench
from mnobench import InputError
from mnobench.api import Architecture, Model, Named
from mnobench.identity.digests import plain
from support import small_suite

PLUGIN = """
from dataclasses import dataclass
import torch
from mnobench.api import Architecture, Model, Named

class Constant(Model):
    def __init__(self, value):
        super().__init__()
        self.value = value
    def forward(self, inputs):
        return torch.full((*inputs.u.shape[:2], inputs.x.shape[-2], 1), self.value)

@dataclass(frozen=True, kw_only=True)
class Level(Architecture):
    value: float = 0.0
    def build(self, problem):
        return Constant(self.value + {offset})
    def fit(self, model, training):
        pass

@dataclass(frozen=True, kw_only=True)
class Wrapper(Architecture):
    member: Named[Architecture] = Named(Architecture, "level")
    def build(self, problem):
        return self.member.component.build(problem)
    def fit(self, model, training):
        pass
"""


class Average(Model):
    def __init__(self, members):
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, inputs):
        return sum(member(inputs) for member in self.members) / len(self.members)


@dataclass(frozen=True, kw_only=True)
class Ensemble(Architecture):
    members: tuple[Named[Architecture], ...] = (Named(Architecture, "mlp"),)

    def build(self, problem):
        return Average(member.component.build(problem) for member in self.members)

    def fit(self, model, training):
        for member, own in zip(self.members, model.members, strict=True):
            member.component.fit(own, training)


def run(tmp_path, models, workers=0, **keys):
    suite = small_suite(models=models, bounds=[], **keys)
    return mnobench.run(suite, out=tmp_path / "out", workers=workers)


def test_an_ensemble_is_a_plugin_and_its_saved_model_names_its_members(tmp_path):
    members = ["MLP", {"name": "mlp", "settings": {"width": 8}}]
    ensemble = {"architecture": Ensemble, "settings": {"members": members}}
    small = {"name": "small", "architecture": "mlp", "settings": {"width": 8}}
    both, *alone = run(tmp_path, [ensemble, "mlp", small]).itertuples()
    assert both.parameters == sum(row.parameters for row in alone)
    saved = mnobench.load_model(both.model_path, architecture=Ensemble)
    assert [m.count_parameters() for m in saved.model.members] == [r.parameters for r in alone]


def test_a_member_is_swept_like_any_setting_and_an_edit_of_it_is_not_served_from_the_cache(
    tmp_path,
):
    file, errors = tmp_path / "levels.py", []
    models = [{"name": "wrapper", "settings": {"member": ["level", "mean"]}}, "level"]
    for offset in (0.0, 1.0):
        file.write_text(PLUGIN.format(offset=offset))
        found = run(tmp_path, models, plugins=[file]).set_index("model").mse
        assert found["wrapper[member=level]"] == found["level"]
        errors.append(found["level"])
    assert errors[0] != errors[1]


def test_a_default_works_outside_any_suite_and_survives_pickling():
    (member,) = pickle.loads(pickle.dumps(Ensemble())).members
    assert member == "mlp" and member.component.width > 0
    assert plain(Ensemble()) == {"members": ["mlp"]}


@pytest.mark.parametrize(
    ("member", "message"),
    [
        ("mlpp", r'settings.members\[0\]: no architecture is named "mlpp". Did you mean "mlp"'),
        ({"name": "mlp", "width": 8}, r"members\[0\].width: unknown key"),
        ({"name": "mlp", "settings": {"width": 0}}, r"members\[0\].settings.width: expected a"),
        (3, r"members\[0\].architecture: expected a name"),
        (["mlp", "mean"], r"members\[0\]: expected one name"),
    ],
)
def test_a_wrong_member_is_refused_where_it_was_written(tmp_path, member, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, [{"architecture": Ensemble, "settings": {"members": [member]}}])


def test_a_card_that_names_itself_is_refused(tmp_path):
    card = tmp_path / "loop.yaml"
    card.write_text("family: mixture\nsettings: {cards: [loop.yaml, green]}\n")
    with pytest.raises(InputError, match="Does one name itself"):
        mnobench.dataset(card)
