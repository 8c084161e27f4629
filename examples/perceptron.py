"""One layer learns AND and OR but not XOR, by either rule. Saves perceptron.png."""

import matplotlib.pyplot as plt

import tinygrad_edu as tg

x = tg.tensor([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
GATES = {
    "AND": tg.tensor([-1.0, -1.0, -1.0, 1.0]),
    "OR": tg.tensor([-1.0, 1.0, 1.0, 1.0]),
    "XOR": tg.tensor([-1.0, 1.0, 1.0, -1.0]),
}


def predict(net, negative=-1.0):
    """1 where the net input is 0 or more, and elsewhere the other label: −1 or 0."""
    return tg.where(net >= 0, 1.0, negative)


def delta_loss(net, y):
    """Gradient descent on the squared error of the linear output is the delta rule."""
    return ((y - net) ** 2).sum() / 2


def classic_loss(net, y, negative=-1.0):
    """No gradient passes through the threshold, so descent on this is the classic rule."""
    return ((predict(net, negative) - y) * net).sum()


def train(loss_function, y, rate=0.1, steps=100):
    """Descend from arbitrary weights. Returns w, b and the loss before each step."""
    w = tg.tensor([0.5, -0.3], requires_grad=True)
    b = tg.tensor(0.25, requires_grad=True)
    optimizer = tg.optim.SGD([w, b], lr=rate)
    losses = []
    for _ in range(steps):
        loss = loss_function(x @ w + b, y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return w.detach(), b.detach(), losses


def plot_gate(axes, gate, boundaries):
    """The four rows, and for each rule the line w·x + b = 0 if it separates them."""
    grid = tg.stack(tg.meshgrid([tg.linspace(-0.4, 1.4, 2)] * 2, indexing="xy"), dim=-1)
    for (rule, (w, b)), style in zip(boundaries.items(), ["-", "--"]):
        axes.contour(*grid.unbind(-1), grid @ w + b, [0], colors="black", linestyles=style)
        axes.plot([], [], style, color="black", label=rule)
    for label, marker, color in [(1, "P", "tab:orange"), (-1, "o", "tab:blue")]:
        axes.scatter(*x[GATES[gate] == label].T, s=130, marker=marker, color=color, zorder=3)
    title = gate if boundaries else f"{gate}: no line will do"
    axes.set(title=title, xlabel="$x_1$", ylabel="$x_2$", xticks=[0, 1], yticks=[0, 1])
    axes.set(xlim=(-0.4, 1.4), ylim=(-0.4, 1.4))


def compare_rules(panels):
    print("Rows classified correctly, of 4")
    for axes, (gate, y) in zip(panels, GATES.items()):
        boundaries = {}
        for rule, loss_function in [("delta rule", delta_loss), ("classic rule", classic_loss)]:
            w, b, _ = train(loss_function, y)
            right = (predict(x @ w + b) == y).sum().item()
            print(f"  {gate:<4} {rule:<13} {right}")
            if right == 4:
                boundaries[rule] = w, b
        plot_gate(axes, gate, boundaries)
    panels[0].legend(loc="center left")


def compare_rates(panels):
    print("The delta rule's error on AND after 30 steps, where 0.5 is the least possible")
    for axes, (verdict, rate) in zip(
        panels, {"small": 0.01, "good": 0.15, "too large": 0.33}.items()
    ):
        *_, losses = train(delta_loss, GATES["AND"], rate, steps=31)
        print(f"  rate {rate:<5} {losses[-1]:7.3f}  {verdict}")
        axes.plot(losses, ".-")
        axes.axhline(0.5, color="gray", linestyle=":")
        axes.set(title=f"η = {rate}: {verdict}", xlabel="step", ylabel="error E", ylim=(0, None))


def main():
    figure, (top, bottom) = plt.subplots(2, 3, figsize=(10, 6.4), layout="constrained")
    compare_rules(top)
    compare_rates(bottom)
    figure.savefig("perceptron.png")
    print("Saved perceptron.png")


if __name__ == "__main__":
    main()
