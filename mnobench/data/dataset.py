"""The samples of one data set and seed: drawn in blocks, checked and cached."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import safetensors.torch
import torch

from mnobench.api import Draw, Inputs, Problem, Samples, Streams
from mnobench.api.family import SplitName
from mnobench.data.vetting import find_flaw
from mnobench.errors import InputError, MnobenchError, NumericalError
from mnobench.execution.job import Job
from mnobench.identity.cache import Cache
from mnobench.identity.digests import digest
from mnobench.identity.watch import Watch
from mnobench.isolation import isolated, stamp
from mnobench.scoring.predict import copied

_BLOCK_VALUES = 2**21


class Source:
    def __init__(self, job: Job, cache: Cache, watch: Watch | None = None) -> None:
        self.job, self.cache = job, cache
        self.dataset = job.cell.dataset
        self.watch = watch or Watch(job, cache)
        self._held: dict[SplitName, tuple[Samples, list[object]]] = {}

    def request(self, split: SplitName, n_alpha: int | None = None) -> Draw:
        request = self.dataset.request(split, self.job.cell.seed, n_alpha)
        return replace(request, device=self.job.device)

    def blocks(self, request: Draw) -> Iterator[Samples]:
        """Noiseless samples in pieces of bounded size."""
        if request.n_alpha == 0:
            return
        if not self.dataset.generated:
            request = replace(request, total=request.n_alpha)
        n_u = request.n_u or self._block(replace(request, n_alpha=1)).y.shape[1]
        step = max(1, _BLOCK_VALUES // (n_u * values_per_function(self.dataset.problem, request)))
        for start in range(0, request.n_alpha, step):
            size = min(step, request.n_alpha - start)
            yield self._block(replace(request, start=start, n_alpha=size))

    def load(self, request: Draw) -> Samples:
        return Samples.join(list(self.blocks(request)))

    def _block(self, request: Draw) -> Samples:
        if not self.dataset.generated:  # the files are their own cache
            with self.dataset.place.blamed():
                return self._draw(request, InputError)
        key = self.job.draw_key(request)
        return _decode(
            self.cache.fetch("draws", key, lambda: _encode(self._draw(request, NumericalError)))
        )

    def _draw(self, request: Draw, error: type[MnobenchError]) -> Samples:
        family = self.dataset.family
        # A family that uses the global generators still gets other numbers for each request.
        seed = int(digest(request.seed, request.split, request.start)[:15], 16)
        try:
            with isolated(seed), family.noting_reads():
                samples = family.component.draw(request)
        finally:
            self.watch.check_data()  # a file that was replaced may also seem damaged
        if fault := find_fault(samples, self.dataset.problem, request):
            raise error(f'the family "{family.name}" gave {fault}')
        # A family may hand out the tensors that it holds, and a model may write to them.
        return copied(samples) if family.foreign and not self.dataset.generated else samples

    def vet(self) -> None:
        """Refuse a family whose splits are not what they claim to be."""
        with (family := self.dataset.family).noting_reads():  # it may open its files for this
            request = replace(self.request("train"), device="cpu")

        def check() -> bytes:
            # If it fails outright, the real draws will say so in their own words.
            with isolated(), family.noting_reads(), suppress(Exception):
                return json.dumps(find_flaw(family.component, request)).encode()
            return b"null"

        key = digest(self.job.draw_key(replace(request, seed=0)), "flaw")
        if family.foreign and (flaw := json.loads(self.cache.fetch("draws", key, check))):
            raise MnobenchError(f'the family "{family.name}" {flaw}')

    def noisy(self, samples: Samples) -> Samples:
        """Targets with the card's noise and outliers, which each function draws from its own id."""
        card, seed, shape = self.dataset.card, self.job.cell.seed, samples.y.shape[2:]
        if card.noise_proxy == 0:
            return samples
        streams = Streams(samples.ids.contiguous().numpy().view(np.uint64))
        noise = card.noise * streams.fork(f"noise {seed}").normal(*shape)
        if card.outliers and card.outlier_size:
            draw = streams.fork(f"outliers {seed}").uniform(*shape, low=-1)
            noise += card.outlier_size * draw.sign() * (draw.abs() < card.outliers)
        return replace(samples, y=samples.y + noise.float())

    def _labelled(self, split: SplitName) -> Samples:
        if split not in self._held:
            samples = Samples.join([self.noisy(b) for b in self.blocks(self.request(split))])
            self._held[split] = samples, _stamp(samples)
        return self._held[split][0]

    @property
    def train(self) -> Samples:
        return self._labelled("train")

    @property
    def validation(self) -> Samples:
        return self._labelled("validation")

    def drop_altered(self) -> bool:
        """Forget the training or validation samples if a plugin wrote to them, and say if so."""
        altered = [split for split, (held, then) in self._held.items() if _stamp(held) != then]
        for split in altered:
            del self._held[split]
        return bool(altered)

    @cached_property
    def problem(self) -> Problem:
        """The problem as models see it: its output nodes are those that have training labels."""
        problem, request = self.dataset.problem, self.request("train")
        if request.points == "iid" or request.n_x in (None, problem.v.size):
            return problem
        inputs = self.train.inputs
        return replace(problem, v=problem.v.at(inputs.x[0, 0].double() if inputs.shared else None))


def _stamp(samples: Samples) -> list[object]:
    return stamp(samples.inputs.alpha, samples.inputs.u, samples.inputs.x, samples.y, samples.ids)


def values_per_function(problem: Problem, request: Draw) -> int:
    """About how many numbers one function of a request takes."""
    own_points = request.points == "iid" or problem.v.points is None
    per_point = problem.v.channels + own_points * len(problem.v.axes)
    sensors = sum(space.size * space.channels for space in (problem.alpha, problem.u))
    return max(1, sensors + (request.n_x or problem.v.size) * per_point)


def count_shared(first: Samples, second: Samples) -> int:
    """How many functions of `second` are also in `first`."""
    return int(torch.isin(second.ids, first.ids).sum())


def find_fault(samples: Samples, problem: Problem, request: Draw) -> str | None:
    """What is wrong with drawn samples, if anything."""
    inputs = samples.inputs
    if samples.y.ndim != 4 or inputs.x.ndim != 4:
        return f"y {list(samples.y.shape)} and x {list(inputs.x.shape)}; expected four axes each"
    batch, points = (request.n_alpha, request.n_u or samples.y.shape[1]), inputs.x.shape[2]
    arrays = [
        ("alpha", inputs.alpha, (batch[0], problem.alpha.size), problem.alpha),
        ("u", inputs.u, (*batch, problem.u.size), problem.u),
        ("y", samples.y, (*batch, points), problem.v),
    ]
    for name, values, leading, space in arrays:
        shape = [*leading, space.channels]
        if list(values.shape) != shape or values.dtype != torch.float32:
            return f"{name} as {values.dtype} {list(values.shape)}; expected float32 {shape}"
        largest = values.abs().max().item() if values.numel() else 0.0
        if not np.isfinite(largest):
            return f"NaN or infinity in {name} ({request.split} split)"
        # Certificates rest on declared bounds, so one counterexample must stop the run.
        if request.split != "ood" and space.sup is not None and largest > space.sup * (1 + 1e-6):
            return f"|{name}| = {largest:.6g}, above its declared bound {space.sup:.6g}"
        for channel, bounds in enumerate(space.ranges if request.split != "ood" else ()):
            low, high = (end.item() for end in values[..., channel].aminmax())
            if low < np.float32(bounds.low) or high > np.float32(bounds.high):
                return f"{bounds.name} from {low:.6g} to {high:.6g}, outside its declared range"
    shape = [*((1, 1) if inputs.shared else batch), points, len(problem.v.axes)]
    if list(inputs.x.shape) != shape or not inputs.x.isfinite().all():
        return f"x as {list(inputs.x.shape)}; expected finite values in {shape}"
    if samples.ids.shape != batch or samples.ids.dtype != torch.int64:
        return f"ids as {samples.ids.dtype} {list(samples.ids.shape)}; expected int64 {list(batch)}"
    return None


def _encode(samples: Samples) -> bytes:
    inputs = samples.inputs
    text = torch.frombuffer(bytearray(json.dumps(inputs.text).encode()), dtype=torch.uint8)
    tensors = {"alpha": inputs.alpha, "u": inputs.u, "x": inputs.x, "y": samples.y}
    tensors |= {"ids": samples.ids, "text": text}
    contiguous = torch.contiguous_format
    return safetensors.torch.save(
        {k: t.clone(memory_format=contiguous) for k, t in tensors.items()}
    )


def _decode(content: bytes) -> Samples:
    tensors = safetensors.torch.load(content)
    text = json.loads(tensors.pop("text").numpy().tobytes())
    y, ids = tensors.pop("y"), tensors.pop("ids")
    return Samples(inputs=Inputs(**tensors, text=text and tuple(text)), y=y, ids=ids)
