"""Newton's method beside gradient descent, in the curved valley of Rosenbrock's function.

Run it as `python examples/newton.py`. It saves newton.png in the current folder.
"""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_edu as tg


def valley(point):
    """Lowest at (1, 1), where it is 0. The walls are steep, and the floor is nearly flat."""
    x, y = point
    return (1 - x) ** 2 + 10 * (y - x**2) ** 2


gradient = tg.func.grad(valley)
hessian = tg.func.hessian(valley)


def descent_step(point):
    """Go downhill. The steep walls limit the learning rate, so the floor takes many steps."""
    return point - 0.01 * gradient(point)


def newton_step(point):
    """Go to the bottom of the bowl that has this point's slope and curvature."""
    return point - tg.from_numpy(np.linalg.solve(hessian(point), gradient(point)))


def minimise(step):
    """The points that a method visits until the function is below 1e-8, as rows."""
    path = [tg.tensor([-1.2, 1.0], dtype=tg.float64)]
    while valley(path[-1]) > 1e-8:
        path.append(step(path[-1]))
    return tg.stack(path)


def plot(paths):
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    grid = np.meshgrid(np.linspace(-1.5, 1.5, 200), np.linspace(-1.5, 1.5, 200))
    left.contour(*grid, valley(grid), np.geomspace(0.1, 100, 10), colors="0.8", linewidths=0.8)
    for name, path in paths.items():
        left.plot(*path.T.numpy(), ".-", label=name)
        right.loglog(range(1, len(path)), valley(path[1:].T), ".-", label=name)
    left.plot(1, 1, "k*", markersize=12, label="minimum")
    left.set(xlabel="x", ylabel="y", title="The way down")
    right.set(xlabel="step", ylabel="f(x, y)", title="How far is left")
    left.legend(loc="lower left")
    figure.savefig("newton.png")


if __name__ == "__main__":
    paths = {"gradient descent": minimise(descent_step), "Newton's method": minimise(newton_step)}
    for name, path in paths.items():
        x, y = path[-1].tolist()
        print(f"{name:>16}: {len(path) - 1:4} steps to ({x:.4f}, {y:.4f})")

    flat, steep = np.linalg.eigvalsh(hessian(tg.ones(2)))
    print(
        f"At the minimum, the curvature is {steep:.1f} across the valley and {flat:.2f} along it."
    )
    print("Gradient descent needs more steps as that ratio grows. Newton's method divides it out.")
    plot(paths)
    print("Saved newton.png")
