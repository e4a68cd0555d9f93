"""The base classes and parts from which plugins are written. docs/api.md lists them by use."""

from mnobench.api.band import Band
from mnobench.api.bound import Bound, BoundEstimator, Measurement, Trial
from mnobench.api.data import Inputs, Samples
from mnobench.api.family import Draw, Family, Split
from mnobench.api.features import Features
from mnobench.api.generated import GeneratedFamily
from mnobench.api.interpolation import Interpolator, from_scattered
from mnobench.api.kernels import (
    Kernel,
    KernelLayer,
    KernelName,
    Sketch,
    objective_17,
    transfer_norm,
    whitening,
)
from mnobench.api.loss import CLIPPED_REL_L2, ClippedMSE, ClippedRelL2, Loss
from mnobench.api.meshes import node_areas
from mnobench.api.metric import Metric
from mnobench.api.model import Architecture, Model
from mnobench.api.nested import Named, installed
from mnobench.api.networks import MLP, Activation, ActivationName, Layers
from mnobench.api.optimizer import Optimizer
from mnobench.api.points import choose_nodes, take_nodes
from mnobench.api.precision import in_float32
from mnobench.api.reader import Reader
from mnobench.api.relative import error_ratio, relative_error
from mnobench.api.rollout import Rollout
from mnobench.api.samplers import FourierSeries, GaussianField, Series
from mnobench.api.settings import Count, Fraction, NonNegative, Positive, Settings, Whole, added
from mnobench.api.space import Axis, Problem, Range, Space
from mnobench.api.streams import Streams
from mnobench.api.structures.base import Structure
from mnobench.api.structures.kernel import KernelExpansion, SketchedExpansion
from mnobench.api.structures.kernel_fit import ConvexLoss, LossName, RidgeSolver
from mnobench.api.structures.separable import Factor, Separable
from mnobench.api.structures.stack import LayerStack, Window
from mnobench.api.symmetries import Symmetries
from mnobench.api.training import Recipe, Training
from mnobench.api.training_loss import TrainingLoss
from mnobench.errors import InputError, NotApplicable, NumericalError

__all__ = [
    "CLIPPED_REL_L2",
    "MLP",
    "Activation",
    "ActivationName",
    "Architecture",
    "Axis",
    "Band",
    "Bound",
    "BoundEstimator",
    "ClippedMSE",
    "ClippedRelL2",
    "ConvexLoss",
    "Count",
    "Draw",
    "Factor",
    "Family",
    "Features",
    "FourierSeries",
    "Fraction",
    "GaussianField",
    "GeneratedFamily",
    "InputError",
    "Inputs",
    "Interpolator",
    "Kernel",
    "KernelExpansion",
    "KernelLayer",
    "KernelName",
    "LayerStack",
    "Layers",
    "Loss",
    "LossName",
    "Measurement",
    "Metric",
    "Model",
    "Named",
    "NonNegative",
    "NotApplicable",
    "NumericalError",
    "Optimizer",
    "Positive",
    "Problem",
    "Range",
    "Reader",
    "Recipe",
    "RidgeSolver",
    "Rollout",
    "Samples",
    "Separable",
    "Series",
    "Settings",
    "Sketch",
    "SketchedExpansion",
    "Space",
    "Split",
    "Streams",
    "Structure",
    "Symmetries",
    "Training",
    "TrainingLoss",
    "Trial",
    "Whole",
    "Window",
    "added",
    "choose_nodes",
    "error_ratio",
    "from_scattered",
    "in_float32",
    "installed",
    "node_areas",
    "objective_17",
    "relative_error",
    "take_nodes",
    "transfer_norm",
    "whitening",
]
