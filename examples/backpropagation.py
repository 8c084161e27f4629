"""Backpropagation by hand beside autograd, once and for a whole run. Saves backpropagation.png."""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_edu as tg

# The column of ones makes the first row of w1 the hidden units' biases.
x = np.array([[1.0, 0, 0], [1, 0, 1], [1, 1, 0], [1, 1, 1]])
t = np.array([[0.0], [1], [1], [0]])


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def by_hand(w1, w2):
    """The output and the two gradients of L = Σ (y − t)² / 2, in plain NumPy."""
    h = sigmoid(x @ w1)
    y = sigmoid(h @ w2)
    delta_y = (y - t) * y * (1 - y)
    delta_h = (delta_y @ w2.T) * h * (1 - h)
    return y, x.T @ delta_h, h.T @ delta_y


def by_autograd(w1, w2):
    """The same, with only the forward pass written out."""
    w1, w2 = tg.tensor(w1, requires_grad=True), tg.tensor(w2, requires_grad=True)
    h = tg.sigmoid(tg.tensor(x) @ w1)
    y = tg.sigmoid(h @ w2)
    loss = ((y - tg.tensor(t)) ** 2).sum() / 2
    loss.backward()
    return y.detach().numpy(), w1.grad.numpy(), w2.grad.numpy()


def train(gradients, seed=0):
    """Take 1,000 steps at learning rate 1. Returns the four outputs before each step."""
    np.random.seed(seed)
    w1 = 2 * np.random.rand(3, 3) - 1
    w2 = 2 * np.random.rand(3, 1) - 1
    outputs = []
    for _ in range(1000):
        y, grad_w1, grad_w2 = gradients(w1, w2)
        w1, w2 = w1 - grad_w1, w2 - grad_w2
        outputs.append(y.ravel())
    return np.array(outputs)


def print_side_by_side(name, hand, autograd):
    print(f"  {name:<8}{'by hand':>16}{'autograd':>18}")
    for one, other in zip(hand.flat, autograd.flat):
        print(f"{one:26.12f}{other:18.12f}")


def plot(hand, autograd):
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    steps = np.arange(len(hand))
    for row, (_, x1, x2) in enumerate(x):
        left.plot(steps, hand[:, row], color=f"C{row}", label=f"x = ({x1:.0f}, {x2:.0f})")
        left.plot(steps[::50], autograd[::50, row], "o", color=f"C{row}", fillstyle="none")
    left.set(title="By hand (lines) and by autograd (rings)", xlabel="step", ylabel="output y")
    left.legend()
    right.plot(steps, ((autograd - t.T) ** 2).sum(axis=1) / 2, color="black")
    right.set(title="The loss", xlabel="step", ylabel="L", ylim=(0, None))
    return figure


def main():
    print("One pass, with weights chosen to compute XOR")
    w1 = np.array([[2.0, -2, -5], [-2, 5, 4], [3, 6, 3]])
    w2 = np.array([[-4.0], [8], [-8]])
    for results in zip(["y", "dL/dw1", "dL/dw2"], by_hand(w1, w2), by_autograd(w1, w2)):
        print_side_by_side(*results)

    print("The last of 1,000 passes, from random weights")
    hand, autograd = train(by_hand), train(by_autograd)
    print_side_by_side("y", hand[-1], autograd[-1])
    print(f"Largest difference between the two runs: {np.abs(hand - autograd).max():.1g}")
    plot(hand, autograd).savefig("backpropagation.png")
    print("Saved backpropagation.png")


if __name__ == "__main__":
    main()
