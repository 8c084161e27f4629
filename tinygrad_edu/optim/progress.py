"""What an optimizer remembers of its schedules, so that a run can resume in any order.

Most schedules scale the present rate. One that is built on a loaded optimizer must therefore know
whether the loaded rate has had its share already.
"""

from dataclasses import dataclass, field
from typing import Any

Settings = list[dict[str, Any]]


@dataclass(eq=False)
class Mark:
    """Where one schedule has got to."""

    name: str
    epoch: float
    found: Settings | None  # as they were before it was built, unless a load has replaced them


@dataclass
class Progress:
    marks: list[Mark] = field(default_factory=list)
    cycle_built: bool = False
    # The epochs in the state that the optimizer loaded, until a schedule takes its next step.
    loaded: list[tuple[str, float]] | None = None

    def epochs(self) -> list[tuple[str, float]]:
        return [(mark.name, mark.epoch) for mark in self.marks] or self.loaded or []

    def reached(self, name: str, last_epoch: int) -> float | None:
        """Whether the rates are those of `last_epoch` or of the next, if we know."""
        known = self.loaded or (self.epochs() if last_epoch != -1 else [])
        near = [(name, last_epoch), (name, last_epoch + 1)]
        return next((pair[1] for pair in reversed(known) if tuple(pair) in near), None)

    def base_rate(self, group: dict[str, Any]) -> Any:
        """OneCycleLR replaces `initial_lr`. A schedule that is rebuilt before it needs the old."""
        before = "initial_lr_before_cycle"
        return group[before if before in group and not self.cycle_built else "initial_lr"]

    def note_load(self, epochs: list[tuple[str, float]]) -> None:
        self.loaded = epochs
        for mark in self.marks:
            mark.found = None


def progress_of(optimizer: Any) -> Progress:
    """An optimizer that wraps another often skips `Optimizer.__init__`, so it is made here."""
    progress: Progress = vars(optimizer).setdefault("_tinygrad_progress", Progress())
    return progress


def scheduled_settings(optimizer: Any) -> Settings:
    """Each group's rate, and its momentum too if OneCycleLR moves that."""
    return [
        {key: group[key] for key in ("lr", "momentum", "betas") if key in group}
        if "max_momentum" in group
        else {"lr": group["lr"]}
        for group in optimizer.param_groups
    ]
