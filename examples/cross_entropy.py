"""Two cross-entropies that are one, and logistic regression. Saves cross_entropy.png."""

import matplotlib.pyplot as plt

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tinygrad_edu import nn


def compare_losses():
    y = tg.tensor([0, 1, 1, 0])
    h = tg.tensor([0.3, 0.7, 0.6, 0.2], dtype=tg.float64)
    Y = tg.stack([1 - y, y], dim=1).double()
    H = tg.stack([1 - h, h], dim=1)
    losses = {
        "binary, by its formula": -(y * h.log() + (1 - y) * (1 - h).log()).mean(),
        "multinomial, by its formula": -(Y * H.log()).sum(dim=1).mean(),
        "F.binary_cross_entropy(h, y)": F.binary_cross_entropy(h, y.double()),
        "F.cross_entropy(H.log(), Y)": F.cross_entropy(H.log(), Y),
    }
    print("The mean cross-entropy of the same four predictions")
    for name, loss in losses.items():
        print(f"  {name:<29} {loss.item():.12f}")


def two_clouds():
    """A hundred points of each class, which overlap a little."""
    tg.manual_seed(0)
    y = tg.cat([tg.zeros(100, 1), tg.ones(100, 1)])
    return tg.randn(200, 2) + (2 * y - 1) * tg.tensor([1.5, 1.0]), y


def train(x, y):
    """Logistic regression: one linear unit, whose sigmoid is inside the loss."""
    unit = nn.Linear(2, 1)
    optimizer = tg.optim.SGD(unit.parameters(), lr=0.5)
    losses = []
    for _ in range(200):
        loss = F.binary_cross_entropy_with_logits(unit(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return unit, losses


@tg.no_grad()
def plot(unit, losses, x, y):
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    left.plot(losses)
    left.set(title="Training", xlabel="step", ylabel="mean cross-entropy", ylim=(0, None))

    grid = tg.meshgrid([tg.linspace(-6, 6, 100)] * 2, indexing="xy")
    h = tg.sigmoid(unit(tg.stack(grid, dim=-1)))[..., 0]
    shading = right.contourf(*grid, h, tg.linspace(0, 1, 11), cmap="coolwarm", alpha=0.6)
    right.contour(*grid, h, [0.5], colors="black")
    for label, marker, color in [(0, "o", "navy"), (1, "+", "darkred")]:
        right.scatter(*x[y[:, 0] == label].T, s=16, marker=marker, c=color, label=f"y = {label}")
    right.set(title="The line where z = 0 and h = ½", xlabel="$x_1$", ylabel="$x_2$")
    right.legend()
    figure.colorbar(shading, label="h = σ(z)")
    return figure


def main():
    compare_losses()
    x, y = two_clouds()
    unit, losses = train(x, y)
    right = ((unit(x) > 0) == y).sum().item()
    print("Logistic regression on two clouds of points")
    print(f"  loss {losses[0]:.3f} at first and {losses[-1]:.3f} at last")
    print(f"  {right} of {len(x)} points classified correctly")
    plot(unit, losses, x, y).savefig("cross_entropy.png")
    print("Saved cross_entropy.png")


if __name__ == "__main__":
    main()
