"""The losses, as modules. Their functions in `nn.functional` explain the settings."""

from ..tensors import Tensor
from . import functional as F
from .functional.losses import Legacy, reduction_from
from .module import Module
from .settings import settings

# fmt: off
__all__ = [
    "BCELoss", "BCEWithLogitsLoss", "CrossEntropyLoss", "HuberLoss", "KLDivLoss", "L1Loss",
    "MSELoss", "NLLLoss", "SmoothL1Loss",
]
# fmt: on


class Loss(Module):
    size_average: Legacy = None
    reduce: Legacy = None
    reduction: str

    def __post_init__(self) -> None:
        if self.size_average is not None or self.reduce is not None:
            self.reduction = reduction_from(self.size_average, self.reduce, self.reduction)

    def extra_repr(self) -> str:
        return ""


@settings
class MSELoss(Loss):
    """The squared error, (y − t)²."""

    size_average: Legacy = None
    reduce: Legacy = None
    reduction: str = "mean"

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.mse_loss(input, target, reduction=self.reduction)


@settings
class L1Loss(Loss):
    """The absolute error, |y − t|."""

    size_average: Legacy = None
    reduce: Legacy = None
    reduction: str = "mean"

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.l1_loss(input, target, reduction=self.reduction)


@settings
class SmoothL1Loss(Loss):
    """The absolute error, with its corner rounded off within a distance of β."""

    size_average: Legacy = None
    reduce: Legacy = None
    reduction: str = "mean"
    beta: float = 1.0

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.smooth_l1_loss(input, target, reduction=self.reduction, beta=self.beta)


@settings
class HuberLoss(Loss):
    """(y − t)² / 2 up to a distance of δ, and a straight line from there on."""

    reduction: str = "mean"
    delta: float = 1.0

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.huber_loss(input, target, self.reduction, self.delta)


@settings
class BCELoss(Loss):
    """The binary cross-entropy of probabilities."""

    weight: Tensor | None = None
    size_average: Legacy = None
    reduce: Legacy = None
    reduction: str = "mean"

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.binary_cross_entropy(input, target, self.weight, reduction=self.reduction)


@settings
class BCEWithLogitsLoss(Loss):
    """The binary cross-entropy of scores, to which it applies the sigmoid itself."""

    weight: Tensor | None = None
    size_average: Legacy = None
    reduce: Legacy = None
    reduction: str = "mean"
    pos_weight: Tensor | None = None

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )


@settings
class NLLLoss(Loss):
    """Minus the log-probability of each label."""

    weight: Tensor | None = None
    size_average: Legacy = None
    ignore_index: int = -100
    reduce: Legacy = None
    reduction: str = "mean"

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.nll_loss(input, target, self.weight, None, self.ignore_index, None, self.reduction)


@settings
class CrossEntropyLoss(Loss):
    """The cross-entropy of scores, to which it applies the softmax itself."""

    weight: Tensor | None = None
    size_average: Legacy = None
    ignore_index: int = -100
    reduce: Legacy = None
    reduction: str = "mean"
    label_smoothing: float = 0.0

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )


@settings
class KLDivLoss(Loss):
    """The Kullback-Leibler divergence, from log-probabilities and target probabilities."""

    size_average: Legacy = None
    reduce: Legacy = None
    reduction: str = "mean"
    log_target: bool = False

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.kl_div(input, target, reduction=self.reduction, log_target=self.log_target)
