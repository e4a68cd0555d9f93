import pytest

from mnobench.data.dataset import Dataset
from mnobench.fitting.candidates import fit_candidate
from mnobench.fitting.trained import Trained


@pytest.fixture(scope="session")
def trained():
    """Fits the model of a planned cell. A run's cache and records would take most of the time."""

    def fit(cell, seed=0, parent=None):
        data, (candidate,) = Dataset(cell.dataset, seed, None), cell.model.candidates
        start = parent and parent.state
        model, _ = fit_candidate(
            candidate,
            data.problem,
            data.train,
            data.validation,
            seed=seed,
            start=start,
            family=cell.dataset.family.component,
        )
        return Trained(lambda: model, cell.model, candidate, data, parent)

    return fit
