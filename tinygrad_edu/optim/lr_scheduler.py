"""Schedules for the learning rate. Call a schedule's `step()` after the optimizer's.

Most of them scale the present rate, rather than the first one, so that several can be combined.
"""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ..engine import InputError
from .optimizer import Optimizer


class LRScheduler:
    """The base class. A subclass writes `get_lr`, from `last_epoch` and `base_lrs`."""

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"A schedule needs an optimizer, not a {type(optimizer).__name__}.")
        self.optimizer, self.last_epoch, self._step_count = optimizer, last_epoch, 0
        for group in optimizer.param_groups:
            if last_epoch != -1 and "initial_lr" not in group:
                raise KeyError("To resume at last_epoch, first load the optimizer's state_dict.")
            group.setdefault("initial_lr", copy.deepcopy(group["lr"]))
        self.base_lrs = [group["initial_lr"] for group in optimizer.param_groups]
        self._found = self._rates()
        self.step()

    def get_lr(self) -> list[float]:
        """Each group's rate for the epoch `last_epoch`, which is about to begin."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr().")

    def get_last_lr(self) -> list[float]:
        """Each group's rate, as this schedule last set it."""
        return self._last_lr

    def step(self, epoch: int | None = None) -> None:
        """Go on to the next epoch, or to the one given."""
        if epoch is None:
            epoch = self.last_epoch + 1
        elif isinstance(epoch, int | np.integer) and epoch >= 0:
            self.last_epoch = -1  # go there from the start
            self._set_rates(self.base_lrs)
        else:
            raise InputError(f"{epoch} is not an epoch. Only ReduceLROnPlateau takes a loss.")
        self._step_count += 1
        while self.last_epoch < epoch:
            self.last_epoch += 1
            self._set_rates(self.get_lr())

    def _rates(self, factor: float = 1) -> list[float]:
        return [group["lr"] * factor for group in self.optimizer.param_groups]

    def _set_rates(self, rates: Sequence[float]) -> None:
        self._last_lr = list(rates)
        for group, rate in zip(self.optimizer.param_groups, rates):
            group["lr"] = rate

    def state_dict(self) -> dict[str, Any]:
        """Where the schedule has got to. Functions are code, and are left out."""
        left_out = ("optimizer", "lr_lambdas", "_found")
        return {name: value for name, value in vars(self).items() if name not in left_out}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Resume. The rate itself is part of the optimizer's state, so load that too."""
        if state_dict.get("_last_lr") == self._found and self._rates() == self._last_lr:
            self._set_rates(self._found)  # the optimizer was loaded first, and __init__ reset it
        vars(self).update(copy.deepcopy(state_dict))


_LRScheduler = LRScheduler


class StepLR(LRScheduler):
    """Multiply the rate by `gamma` every `step_size` epochs.

    >>> optimizer = tg.optim.SGD([tg.zeros(1)], lr=1.0)
    >>> schedule = tg.optim.lr_scheduler.StepLR(optimizer, step_size=2, gamma=0.5)
    >>> for epoch in range(5):
    ...     print(schedule.get_last_lr(), end="")
    ...     schedule.step()
    [1.0][1.0][0.5][0.5][0.25]
    """

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        due = self.last_epoch > 0 and self.last_epoch % self.step_size == 0
        return self._rates(self.gamma if due else 1)


class MultiStepLR(LRScheduler):
    """Multiply the rate by `gamma` at each of the epochs in `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones, self.gamma = list(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        times = self.milestones.count(self.last_epoch)
        return self._rates(self.gamma**times if times else 1)


class ExponentialLR(LRScheduler):
    """Multiply the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._rates(self.gamma if self.last_epoch and self._step_count > 1 else 1)


class LinearLR(LRScheduler):
    """Scale the rate by a factor that moves in a straight line for `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not (0 < start_factor <= 1 and 0 <= end_factor <= 1):
            raise InputError("start_factor must be in (0, 1], and end_factor in [0, 1].")
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self.last_epoch == 0:
            return self._rates(self.start_factor)
        if self._step_count == 1 or self.last_epoch > self.total_iters:
            return self._rates()
        rise = self.end_factor - self.start_factor
        before = self.total_iters * self.start_factor + (self.last_epoch - 1) * rise
        return self._rates(1 + rise / before)


class CosineAnnealingLR(LRScheduler):
    """Lower the rate to `eta_min` along half a cosine wave: (1 + cos(π · epoch / T_max)) / 2."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self.last_epoch == 0 or self._step_count == 1:
            return self._rates()
        epoch, least = self.last_epoch, self.eta_min
        before, now = (1 + math.cos(math.pi * each / self.T_max) for each in (epoch - 1, epoch))
        if before == 0:  # at the bottom of the wave there is nothing left to scale
            rise, pairs = 1 - math.cos(math.pi / self.T_max), zip(self._rates(), self.base_lrs)
            return [rate + (base - least) * rise / 2 for rate, base in pairs]
        return [now / before * (rate - least) + least for rate in self._rates()]


class LambdaLR(LRScheduler):
    """The first rate times `lr_lambda(epoch)`. A list gives one function for each group."""

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        self.lr_lambdas = for_each_group(optimizer, lr_lambda)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        pairs = zip(self.base_lrs, self.lr_lambdas)
        return [base * function(self.last_epoch) for base, function in pairs]


class ReduceLROnPlateau(LRScheduler):
    """Multiply the rate by `factor` once `step(loss)` has not improved for `patience` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        if mode not in ("min", "max") or threshold_mode not in ("rel", "abs") or factor >= 1:
            raise InputError("Give mode 'min' or 'max', threshold_mode 'rel' or 'abs', factor < 1.")
        self.optimizer, self.min_lrs = optimizer, for_each_group(optimizer, min_lr)
        self.mode, self.factor, self.patience, self.cooldown = mode, factor, patience, cooldown
        self.threshold, self.threshold_mode, self.eps = threshold, threshold_mode, eps
        self.best = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0
        self._found = self._last_lr = self._rates()

    def step(self, metrics: Any) -> None:  # type: ignore[override]
        """Note this epoch's loss or, in mode "max", its score."""
        value, sign = float(metrics), 1 if self.mode == "max" else -1
        margin = sign * self.threshold
        goal = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        self.last_epoch += 1
        self.num_bad_epochs += 1
        if sign * value > sign * goal:
            self.best, self.num_bad_epochs = value, 0
        if self.cooldown_counter:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        rates = self._rates()
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            floors = self.min_lrs + self.min_lrs[-1:] * len(rates)  # groups may have been added
            lower = map(max, self._rates(self.factor), floors)
            rates = [new if old - new > self.eps else old for old, new in zip(rates, lower)]
        self._set_rates(rates)


def for_each_group(optimizer: Optimizer, setting: Any) -> list[Any]:
    count = len(optimizer.param_groups)
    settings = list(setting) if isinstance(setting, list | tuple) else [setting] * count
    if len(settings) != count:
        raise InputError(f"Give one value, or one for each of {count} groups, not {len(settings)}.")
    return settings
