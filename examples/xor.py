"""Teach a network XOR, and see how it gets its gradients.

Run it as `python examples/xor.py`. It saves xor.png and xor.html in the current folder.
"""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import nn

x = tg.tensor([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
t = tg.tensor([[0.0], [1.0], [1.0], [0.0]])


class Network(nn.Module):
    """Two inputs, three hidden units and one output."""

    def __init__(self):
        super().__init__()
        self.hidden = nn.Linear(2, 3)
        self.output = nn.Linear(3, 1)

    def forward(self, x):
        h = tg.sigmoid(self.hidden(x))
        return tg.sigmoid(self.output(h))


def make_network(seed):
    tg.manual_seed(seed)
    return Network()


def squared_error(y):
    return ((y - t) ** 2).sum() / 2


def train(network):
    """Take 1,000 steps of gradient descent, and return the loss before each."""
    optimizer = tg.optim.SGD(network.parameters(), lr=5)
    losses = []
    for _ in range(1000):
        loss = squared_error(network(x))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def gradients_by_hand(w1, b1, w2, b2):
    """Backpropagation in plain NumPy. As in PyTorch, a weight matrix has one row for each unit."""
    h = 1 / (1 + np.exp(-(x.numpy() @ w1.T + b1)))
    y = 1 / (1 + np.exp(-(h @ w2.T + b2)))
    delta_y = (y - t.numpy()) * y * (1 - y)
    delta_h = (delta_y @ w2) * h * (1 - h)
    return [delta_h.T @ x.numpy(), delta_h.sum(axis=0), delta_y.T @ h, delta_y.sum(axis=0)]


@tg.no_grad()
def measured_slope(network, parameter, index, step=1e-6):
    """Finite differences: nudge one weight up and down, and see how the loss changes."""
    original = parameter[index].item()
    parameter[index] = original + step
    above = squared_error(network(x))
    parameter[index] = original - step
    below = squared_error(network(x))
    parameter[index] = original
    return (above - below).item() / (2 * step)


def print_gradients(network):
    squared_error(network(x)).backward()
    by_hand = gradients_by_hand(*[each.detach().numpy() for each in network.parameters()])
    print(f"{'':<20}{'backward()':>13}{'by hand':>13}{'by nudging':>13}")
    for (name, parameter), hand in zip(network.named_parameters(), by_hand):
        for index in np.ndindex(hand.shape):
            slopes = parameter.grad[index], hand[index], measured_slope(network, parameter, index)
            print(f"{name + str(list(index)):<20}" + "".join(f"{each:13.8f}" for each in slopes))


def print_truth_table(network):
    print("x1  x2   target   output   answer")
    for (x1, x2), [target], [y] in zip(x.tolist(), t.tolist(), network(x).tolist()):
        print(f"{x1:2.0f}{x2:4.0f}{target:9.0f}{y:9.3f}{round(y):9}")


@tg.no_grad()
def plot(network, losses):
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    left.plot(losses)
    left.set(title="The loss", xlabel="step", ylabel="L", ylim=(0, None))

    grid = tg.meshgrid([tg.linspace(-0.4, 1.4, 100)] * 2, indexing="xy")
    y = network(tg.stack(grid, dim=-1))[..., 0]
    shading = right.contourf(*grid, y, tg.linspace(0, 1, 11), cmap="coolwarm")
    right.contour(*grid, y, [0.5], colors="black")
    right.scatter(*x.T, s=400, color="white", edgecolors="black")
    for row, [target] in zip(x.tolist(), t.tolist()):
        right.text(*row, f"{target:.0f}", ha="center", va="center_baseline", size=13)
    right.set(title="The decision boundary, and the four targets", xlabel="$x_1$", ylabel="$x_2$")
    right.set(xticks=[0, 1], yticks=[0, 1])
    figure.colorbar(shading, label="output y")
    return figure


def print_derivation(network):
    """`explain` reads the recorded graph, and calls each value by the name of its variable."""
    h = tg.sigmoid(network.hidden(x))
    y = tg.sigmoid(network.output(h))
    L = squared_error(y)
    explanation = tg.explain(L)
    print(explanation.formulas())
    explanation.save("xor.html")


def main():
    network = make_network(seed=0)
    losses = train(network)
    print(f"Training took the loss L from {losses[0]:.4f} to {losses[-1]:.4f}:\n")
    print_truth_table(network)
    plot(network, losses).savefig("xor.png")

    untrained = make_network(seed=0)  # its gradients are larger, so there is more to see
    print("\nThe gradients, derived by the library (x: input, h: hidden, y: output, t: target):\n")
    print_derivation(untrained)
    print("\nTheir values before the first step, found in three ways:\n")
    print_gradients(untrained.double())  # a small nudge is lost in float32

    print("\nSaved xor.png, a plot of the loss and the decision boundary.")
    print("Saved xor.html. Open it in a browser to step through the backward pass.")


if __name__ == "__main__":
    main()
