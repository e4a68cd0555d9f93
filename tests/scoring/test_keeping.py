import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mnobench.scoring.keeping import keep


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(1, 50), min_size=1, max_size=200), st.sampled_from([0, 1]))
def test_few_pieces_hold_every_value_in_order(lengths, dim):
    whole = torch.arange(2 * sum(lengths)).view(-1, 2).movedim(0, dim)
    pieces = []
    for piece in whole.split(lengths, dim):
        keep(pieces, piece, dim)
        assert len(pieces) <= sum(lengths).bit_length()
    assert torch.equal(torch.cat(pieces, dim), whole)
