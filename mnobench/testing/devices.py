"""Tries a component on a pretend GPU. These functions run in a process of their own."""

import pickle
from dataclasses import replace

import torch

from mnobench.errors import NotApplicable, describe
from mnobench.fitting.candidates import fit_candidate
from mnobench.fitting.saved import restore_weights
from mnobench.isolation import isolated
from mnobench.scoring.predict import predict
from mnobench.storage.models import encode_model
from mnobench.testing.pretend import DEVICE, pretending


def fault_of_architecture(packed: bytes) -> str | None:
    """Why a pickled (candidate, problem, train, validation) fails on a GPU, or None."""
    candidate, problem, train, validation = pickle.loads(packed)
    with pretending():
        try:
            model, _ = fit_candidate(candidate, problem, train, validation, device=DEVICE)
            weights = encode_model(model, "", candidate.architecture, problem, {})
            model = restore_weights(candidate.architecture, problem, weights).to(DEVICE)
            there = predict(model, validation.inputs)
            with torch.no_grad():
                model.extra_metrics(validation.to(DEVICE))
            back = predict(model.cpu(), validation.inputs)  # where bounds use it
        except NotApplicable:
            raise
        except Exception as error:
            return describe(error)
    same = (there - back).norm() <= 1e-3 * back.norm()
    return None if same else "its predictions change when it is moved back to the CPU"


def fault_of_family(packed: bytes) -> str | None:
    """Why a pickled (family, request) fails on a GPU, or None."""
    family, request = pickle.loads(packed)
    with isolated():
        here = family.draw(request)
    with pretending(), isolated():
        try:
            there = family.draw(replace(request, device=DEVICE))
        except Exception as error:
            return describe(error)
        if any(t.device.type != "cpu" for t in (there.y, there.inputs.alpha, there.inputs.u)):
            return "`draw` must return its samples on the CPU"
    same = (there.y - here.y).norm() <= 1e-4 * here.y.norm()
    return None if same else "its targets differ from those on the CPU"
