"""A loaded model as users call it: predictions and bands from plain arrays."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from mnobench.api import Band, Inputs, Model, Problem, Space
from mnobench.errors import InputError
from mnobench.scoring.extrapolation import inputs_far_away, parameters_outside, points_outside
from mnobench.scoring.familiarity import Familiarity
from mnobench.scoring.precision import call_like, predict_like
from mnobench.scoring.shapes import as_tensor, channels_of, reshaped, shaped
from mnobench.storage.seen import Seen
from mnobench.tasks.base import tasks_of


@dataclass(frozen=True, kw_only=True)
class SavedModel:
    """A trained model, with the `problem` that gives its sensors and output nodes."""

    model: Model
    problem: Problem
    bands: Mapping[str, Band] = field(default_factory=dict, repr=False)
    """The calibrated bands, each under the name of the bound that produced it."""
    _band_nodes: Tensor | None = field(default=None, repr=False)
    _folds: Sequence[Model] = field(default=(), repr=False)
    _alpha_seen: Sequence[tuple[float, float]] = field(default=(), repr=False)
    _familiar: Mapping[str, Tensor] = field(default_factory=dict, repr=False)
    _seen: Seen = field(default_factory=Seen, repr=False)

    def __call__(self, inputs: Inputs) -> Tensor:
        self._check(inputs)
        return predict_like(self.model, inputs)

    def predict(
        self,
        *,
        u: ArrayLike | None = None,
        alpha: ArrayLike | None = None,
        x: ArrayLike | None = None,
        text: Sequence[str] | None = None,
        sensors: ArrayLike | None = None,
        examples: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> Tensor:
        """Predictions [A, U, Q, C] from arrays, in physical units.

        `u` is [A, U, ...] and `alpha` is [A, ...]. They hold the values at the problem's sensors,
        either flat or in the shape of their grid, with channels last. `x` is [Q, D] or [A, U, Q,
        D], and defaults to the nodes that the model was trained on. An alpha outside the training
        range gives a warning, as do an input that is far from `familiar` and a point outside the
        domain.

        The result is differentiable in every argument that requires a gradient. It is computed in
        float64 if any argument is float64, as NumPy's arrays and Python's floats are by default.
        Otherwise it is computed in float32, which is faster.

        Where every function has its own mesh, `sensors` gives the points at which u is known, in
        the same form as `x`. If you pass only one of `sensors` and `x`, it serves as both. All
        meshes in one call must have the same size.

        For a card with `context`, leave `alpha` out and pass `examples` as a pair: inputs [A, K,
        ...] shaped like `u`, and their targets [A, K, ...] at the training nodes.
        """
        inputs = self._inputs(u, alpha, x, text, sensors, examples)
        self._check(inputs)
        return predict_like(self.model, inputs)

    def rollout(
        self,
        *,
        u: ArrayLike,
        alpha: ArrayLike | None = None,
        steps: int | None = None,
        forcing: ArrayLike | None = None,
        text: Sequence[str] | None = None,
        sensors: ArrayLike | None = None,
        examples: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> Tensor:
        """The frames [A, U, steps, Q, C] that follow `u`, for a model of a card with `rollout`.

        `u` and `alpha` are as for `predict`. With a `history`, `u` holds that many frames, oldest
        first. `steps` defaults to the card's horizon. A trajectory is NaN from the step at which it
        overflows. With `input: forcing`, `forcing` is [A, U, steps + 1, ...], from the last frame
        of `u` on. Where each trajectory has its own mesh, `sensors` gives the nodes [Q, D] of one.
        """
        from mnobench.tasks.rollout.saved import roll

        return roll(self, u, alpha, steps, forcing, text, sensors, examples)

    def band(
        self,
        *,
        u: ArrayLike | None = None,
        alpha: ArrayLike | None = None,
        x: ArrayLike | None = None,
        text: Sequence[str] | None = None,
        sensors: ArrayLike | None = None,
        examples: tuple[ArrayLike, ArrayLike] | None = None,
        coverage: float | None = None,
        name: str | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The lower and upper ends of a band, each shaped like the result of `predict`.

        The band contains the whole true function for a share `coverage` of new cases. That share
        defaults to the coverage that the run asked for. `name` selects one of `bands`, such as
        "band:own"; the default is the first.
        """
        if not self.bands:
            raise InputError(
                "this model has no band. Run its suite with the bound `band`; if you have, "
                "`mnobench report FOLDER --bounds` says why that declined"
            )
        if (band := self.bands.get(name or next(iter(self.bands)))) is None:
            raise InputError(f"name: expected one of {', '.join(self.bands)}, got {name!r}")
        inputs = self._inputs(u, alpha, x, text, sensors, examples)
        self._check(inputs)
        nodes, nearest = inputs.x, None
        if self._band_nodes is not None and not _same(self._band_nodes.float(), inputs.x):
            nodes = self._band_nodes.float()[None, None]
            nearest = _nearest(nodes[0, 0], inputs.x)
        prediction = predict_like(self.model, inputs)
        if band.width is None and not band.folds:
            interval = call_like(self.model, inputs, lambda own, given: own.own_interval(given))
            low, high = band.around(inputs, interval, coverage)
        else:
            at_nodes = replace(inputs, x=nodes)
            if band.folds:
                centre = torch.stack([predict_like(model, at_nodes) for model in self._folds])
            else:
                centre = prediction if nearest is None else predict_like(self.model, at_nodes)
            low, high = band.around(at_nodes, centre, coverage)
            if nearest is not None:
                reach = ((high - low) / 2).take_along_dim(nearest[..., None], 2)
                low, high = prediction - reach, prediction + reach
        return low.to(prediction.dtype), high.to(prediction.dtype)

    def familiar(
        self,
        *,
        u: ArrayLike | None = None,
        alpha: ArrayLike | None = None,
        sensors: ArrayLike | None = None,
    ) -> Tensor:
        """A p-value [A, U] for each input, which is small if it is unlike those of training.

        An input from the training distribution gets at most 0.05 with a chance of at most 5 %, and
        likewise for other levels. Half of the n training samples calibrate it, so it is never below
        about 2 / n, or twice that if there are both alpha and u. A large value does not show that a
        prediction is accurate.
        """
        if not self._familiar:
            raise InputError(
                "this model does not describe its training inputs, since there was only one or an "
                "earlier mnobench saved it. Fit it again"
            )
        inputs = self._given(u, alpha, sensors)
        return Familiarity(self.problem, self._familiar).p_values(inputs)

    def _check(self, inputs: Inputs, *, points: bool = True, stacklevel: int = 3) -> None:
        outside = [*parameters_outside(inputs.alpha, self.problem.alpha, self._alpha_seen)]
        outside = outside or [*inputs_far_away(inputs, Familiarity(self.problem, self._familiar))]
        for reason in (*outside, *(points_outside(inputs.x, self.problem.v) if points else ())):
            message = f"{reason}. Its certified error, tolerance and band do not cover that"
            warnings.warn(message, stacklevel=stacklevel)

    def _given(self, u: Any, alpha: Any, sensors: Any) -> Inputs:
        """alpha and u with their sensors, but without query points."""
        if u is None and (alpha is None or not self.problem.parametric):
            raise InputError(f"{'alpha' if self.problem.parametric else 'u'}: expected an array")
        space, own = self.problem.u, dict[str, Any]()
        values = torch.atleast_1d(as_tensor(alpha))[:, None] if u is None else as_tensor(u)
        batch = values.shape[:2]
        if space.most:
            if sensors is None:
                raise InputError("sensors: this model needs the nodes of the mesh that u is on")
            places = _points("sensors", sensors, batch, space).expand(*batch, -1, -1)
            own = {"sensors": places, "sensor_mask": torch.ones_like(places[..., :1])}
            space = replace(space, most=places.shape[2])
        elif sensors is not None:
            raise InputError("sensors: this model has fixed ones, in `problem.u.points`")
        if u is None:
            shaped("alpha", alpha, batch[:1], self.problem.alpha)
        if values.ndim < 2 or values.shape[2:].numel() != space.size * space.channels:
            raise InputError(
                f"u: expected shape [operators, functions, {space.size}, {space.channels}], "
                f"got {list(values.shape)}{channels_of(space)}"
            )
        return Inputs(
            alpha=shaped("alpha", [] if alpha is None else alpha, batch[:1], self.problem.alpha),
            u=shaped("u", values, batch, space),
            x=torch.zeros(1, 1, 0, 0),
            **own,
        )

    def _inputs(
        self, u: Any, alpha: Any, x: Any, text: Sequence[str] | None, sensors: Any, examples: Any
    ) -> Inputs:
        problem, own = self.problem, dict[str, Any]()
        if problem.u.most:
            sensors = x if sensors is None else sensors
            x = sensors if x is None and problem.v.points is None else x
        for task in tasks_of(problem):
            own |= task.given_inputs(alpha, examples, 0 if u is None else len(as_tensor(u)))
        given = self._given(u, alpha, sensors)
        if x is None and problem.v.axes and problem.v.points is None:
            raise InputError("x: this model has no fixed nodes, so it needs query points")
        if examples is not None and "example_u" not in own:
            raise InputError("examples: the card of this model gives it none")
        default = torch.zeros(1, 0) if problem.v.points is None else problem.v.points.float()
        x = _points("x", default if x is None else x, given.u.shape[:2], problem.v)
        return replace(given, x=x, text=None if text is None else tuple(text), **own)


def _points(name: str, values: Any, batch: Sequence[int], space: Space) -> Tensor:
    """Points as [A, U, Q, D], or as [1, 1, Q, D] if all functions share them."""
    points = torch.atleast_1d(as_tensor(values))
    own = points.ndim == 4 and points.shape[:2] != (1, 1)
    leading = (*batch, points.shape[2]) if own else (1, 1, points.shape[2 * (points.ndim == 4)])
    return reshaped(name, points, (*leading, len(space.axes)))


def _same(nodes: Tensor, x: Tensor) -> bool:
    return x.shape[2:] == nodes.shape and bool((x.float() == nodes).all())


def _nearest(nodes: Tensor, x: Tensor) -> Tensor:
    """The index of the node [Q', D] nearest to each point of x. Warns if a point is not a node."""
    from scipy.spatial import KDTree

    span = (nodes.amax(0) - nodes.amin(0)).clamp(min=1e-30)
    distances, nearest = KDTree((nodes / span).numpy()).query((x.detach() / span).numpy())
    if distances.max() > 1e-5:
        warnings.warn(
            "the band is guaranteed at the nodes of the test only. Other points get the width of "
            "the nearest node",
            stacklevel=3,
        )
    return torch.from_numpy(nearest)
