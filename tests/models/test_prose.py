import random
from dataclasses import dataclass, replace

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mnobench.api import Draw, InputError, NotApplicable, Recipe
from mnobench.fitting.candidates import fit_candidate
from mnobench.suite.models import Candidate
from mnobench_families.pde_mix import PDEMix
from mnobench_models.attention import CrossAttention, SelfAttention
from mnobench_models.prose import Prose
from models.toys import PROBLEMS, draw

PROBLEM = replace(PROBLEMS["line"], vocabulary=("u", "u_x", "+", "2"))
INPUTS = replace(draw(PROBLEM, 4).inputs, text=("u", "2 u + u_x", "u + 2 u_x", ""))
PRESENT = torch.tensor([[True, True, True], [True, False, True]])


def reference(in_weight, in_bias, combine):
    attention = nn.MultiheadAttention(8, 2, batch_first=True)
    attention.in_proj_weight.data, attention.in_proj_bias.data = in_weight, in_bias
    attention.out_proj = combine
    return lambda queries, tokens: attention(queries, tokens, tokens, ~PRESENT)[0]


def test_self_attention_equals_torchs():
    layer, tokens = SelfAttention(8, 2), torch.randn(2, 3, 8)
    mixed = tokens + reference(layer.project.weight, layer.project.bias, layer.combine)(
        tokens, tokens
    )
    assert_close(layer(tokens, PRESENT), mixed + layer.perceptron(mixed))


@pytest.mark.parametrize("shape", [(5, 8), (2, 5, 8)])
def test_folded_cross_attention_equals_torchs(shape):
    layer, tokens, queries = CrossAttention(8, 2), torch.randn(2, 3, 8), torch.randn(shape)
    weight = torch.cat([layer.query.weight, layer.key.weight, layer.value.weight])
    attend = reference(weight, torch.cat([torch.zeros(16), layer.value.bias]), layer.combine)
    assert_close(layer(queries, tokens, PRESENT), attend(queries.expand(2, 5, 8), tokens))


def test_memory_is_linear_in_the_query_points():
    problem = PROBLEMS["line"]
    model = Prose().build(problem)

    def saved(points):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), id):
            model(draw(problem, 2, 2, points=points).inputs)
        return sum(sizes)

    assert saved(3000) - saved(2000) == saved(2000) - saved(1000) > 0


@pytest.mark.parametrize(
    ("reads", "numbers", "symbols"),
    [("auto", False, True), ("numbers", True, False), ("both", True, True)],
)
def test_it_reads_what_it_is_told_to(reads, numbers, symbols):
    model = Prose(reads=reads).build(PROBLEM)
    got = model(INPUTS)
    assert torch.equal(model(replace(INPUTS, alpha=-INPUTS.alpha)), got) != numbers
    assert torch.equal(model(replace(INPUTS, text=INPUTS.text[::-1])), got) != symbols


def test_a_description_is_read_in_order_and_whatever_the_lengths_of_the_others():
    torch.manual_seed(0)
    encoder = Prose().build(PROBLEM).symbols
    together = encoder(INPUTS.text)
    assert_close(torch.cat([encoder([line]) for line in INPUTS.text]), together)
    assert (together[1] - together[2]).abs().max() > 1e-3


@pytest.mark.parametrize(("text", "message"), [(None, "symbolic"), (("u", "u", "v", "u"), "'v'")])
def test_missing_or_unknown_symbols_are_named(text, message):
    with pytest.raises(InputError, match=message):
        Prose().build(PROBLEM)(replace(INPUTS, text=text))


def test_symbols_are_declined_where_there_are_none():
    with pytest.raises(NotApplicable, match="symbolic description"):
        Prose(reads="symbols").build(PROBLEMS["line"])


@dataclass(frozen=True, kw_only=True)
class ShuffledMix(PDEMix):
    """Each operator has the description of another."""

    def draw(self, request):
        samples = super().draw(request)
        text = random.Random(0).sample(samples.inputs.text, len(samples))
        return replace(samples, inputs=replace(samples.inputs, text=tuple(text)))


@pytest.mark.parametrize(
    ("settings", "n_alpha", "n_u", "recipe"),
    [
        (
            {"equations": ("heat", "advection", "wave"), "snapshots": 3},
            64,
            4,
            Recipe(steps=200, batch=32, batch_n_x=32, checks=2),
        ),
        pytest.param({}, 256, 16, Recipe(steps=500, batch_n_x=64), marks=pytest.mark.slow),
    ],
)
def test_the_symbols_of_pde_mix_beat_shuffled_ones(settings, n_alpha, n_u, recipe):
    errors = []
    for family in (PDEMix(**settings), ShuffledMix(**settings)):
        train = family.draw(Draw(n_alpha=n_alpha, n_u=n_u))
        validation, test = (
            family.draw(Draw(split=split, n_alpha=n_alpha // 2)) for split in ("validation", "test")
        )
        candidate = Candidate(architecture=Prose(), recipe=recipe)
        model, trainer = fit_candidate(candidate, family.problem(), train, validation)
        errors.append(replace(trainer, validation=test).error(model))
    print("relative L2 with the symbols, and shuffled:", errors)
    assert errors[0] < 0.7 * errors[1]
