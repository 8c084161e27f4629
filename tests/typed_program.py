"""A user's program with full annotations, which must both run and pass a strict type check."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tinygrad_edu import Tensor, nn
from tinygrad_edu.nn.utils.rnn import pad_sequence
from tinygrad_edu.optim.lr_scheduler import StepLR
from tinygrad_edu.testing import broadcastable_pairs, check_gradients
from tinygrad_edu.utils.data import DataLoader, Dataset

Array = NDArray[np.floating[Any]]
Example = tuple[Tensor, int]


@tg.op
def ripple(x: Array, height: Array) -> Array:
    wave: Array = np.sin(x)
    return x + height * wave


@ripple.grad("x")
def _(grad: Array, x: Array, height: Array) -> Array:
    slope: Array = np.cos(x)
    return grad + grad * height * slope


@ripple.grad("height")
def _(grad: Array, x: Array) -> Array:
    wave: Array = np.sin(x)
    return grad * wave


class Sequences(Dataset[Example]):
    """Tokens, and whether the last is 1."""

    def __len__(self) -> int:
        return 32

    def __getitem__(self, index: int) -> Example:
        tokens = (tg.arange(2 + index % 3) + index) % 2 + 1
        return tokens, int(tokens[-1] == 1)


def collate(batch: Sequence[Example]) -> tuple[Tensor, Tensor, Tensor]:
    rows, labels = zip(*batch)
    lengths = [len(row) for row in rows]
    return pad_sequence(rows, batch_first=True), tg.tensor(lengths), tg.tensor(labels)


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(3, 2, padding_idx=0)
        self.gru = nn.GRU(2, 4, batch_first=True)
        self.height = nn.Parameter(tg.ones(4))
        self.head = nn.Sequential(nn.Dropout(0.1), nn.Linear(4, 2))

    def forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        states, _ = self.gru(self.embedding(tokens))
        last = states[tg.arange(len(tokens)), lengths - 1]
        scores: Tensor = self.head(ripple(last, self.height))  # a Sequential may return anything
        return scores


class Run:
    def __init__(self) -> None:
        self.model = Classifier().to("cpu")
        self.optimizer = tg.optim.Adam(self.model.parameters(), lr=0.05)
        self.schedule = StepLR(self.optimizer, step_size=3, gamma=0.5)

    def train(self) -> float:
        loader = DataLoader(Sequences(), batch_size=8, shuffle=True, collate_fn=collate)
        assert_type(loader, DataLoader[Example])
        for _ in range(4):
            for tokens, lengths, labels in loader:
                loss = nn.CrossEntropyLoss()(self.model(tokens, lengths), labels)
                self.optimizer.zero_grad()
                assert_type(loss, Tensor).backward()
                self.optimizer.step()
            self.schedule.step()
        return loss.item()

    def save(self, path: Path) -> None:
        states = self.model.state_dict(), self.optimizer.state_dict(), self.schedule.state_dict()
        tg.save([*states, tg.get_rng_state()], path)

    def load(self, path: Path) -> None:
        model, optimizer, schedule, random_state = tg.load(path)
        self.model.load_state_dict(model)
        self.optimizer.load_state_dict(optimizer)
        self.schedule.load_state_dict(schedule)
        tg.set_rng_state(random_state)


@tg.no_grad()
def accuracy(scores: Tensor, labels: Tensor) -> float:
    return (scores.max(dim=1).indices == labels).float().mean().item()


def main() -> None:
    tg.manual_seed(0)
    first, resumed = Run(), Run()
    first.train()
    first.save(Path("run.pt"))
    never_stopped = first.train()
    resumed.load(Path("run.pt"))
    print("resumes:", resumed.train() == never_stopped)

    model = resumed.model.eval()
    tokens, lengths, labels = collate([Sequences()[index] for index in range(6)])
    scores = assert_type(model(tokens, lengths), Tensor)
    print("accuracy:", accuracy(scores, labels))
    print("gradcheck:", tg.gradcheck(model, (tokens, lengths)))
    print("inputs:", check_gradients(ripple, broadcastable_pairs(), order=2, max_examples=5))
    print(assert_type(tg.explain(F.cross_entropy(scores, labels)).formulas(), str))


if __name__ == "__main__":
    main()
