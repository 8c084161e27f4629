"""usage: python check_engine.py my_engine.py

Check the engine of lesson 5 against tinygrad_edu, stage by stage.
"""

import operator
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import tinygrad_edu as tg

LIBRARY = SimpleNamespace(
    add=operator.add,
    subtract=operator.sub,
    multiply=operator.mul,
    matmul=operator.matmul,
    sigmoid=tg.sigmoid,
    total=tg.sum,
)


class Slip(Exception):
    """What is wrong, in words for the learner."""


class Engine:
    """The learner's definitions, by name."""

    def __init__(self, names):
        self.names = names

    def __getattr__(self, name):
        if name not in self.names:
            raise NotImplementedError(name)
        return self.names[name]


def same(found, expected):
    numeric = np.asarray(found).dtype.kind in "fiu"
    return numeric and np.shape(found) == np.shape(expected) and np.allclose(found, expected, 1e-9)


def compare(what, found, expected, slips=(), otherwise=""):
    """Raise a Slip if they differ. Each of `slips` is a wrong result and the hint for it."""
    if same(found, expected):
        return
    hint = next((hint for wrong, hint in slips if same(found, wrong)), otherwise)
    if found is None:
        raise Slip(f"{what} is None. Is a return missing?")
    if type(found).__name__ == "Value" or np.asarray(found).dtype == object:
        raise Slip(f"{what} is a {type(found).__name__}, not numbers. Compute with .data.")
    if np.shape(found) != np.shape(expected):
        raise Slip(f"{what} has shape {np.shape(found)}, and should have {expected.shape}.\n{hint}")
    if np.ndim(expected):
        raise Slip(f"{what} is\n{np.round(found, 6)}\nand should be\n{expected.round(6)}\n{hint}")
    raise Slip(f"{what} is {found:g}, and should be {expected:g}.\n{hint}")


def numbers(*shapes):
    generator = np.random.default_rng(0)
    return [generator.uniform(-2, 2, shape).round(1) for shape in shapes]


def tracked(inputs):
    return [tg.tensor(data, dtype=tg.float64, requires_grad=True) for data in inputs]


def check_op(engine, name, inputs, otherwise, slips=lambda grad: ()):
    """Compare one operation's result, and each of its rules on its own, with the library's."""
    values, tensors = [engine.Value(data) for data in inputs], tracked(inputs)
    result, expected = getattr(engine, name)(*values), getattr(LIBRARY, name)(*tensors)
    shown = [f"shape {np.shape(data)}" if np.ndim(data) else str(data) for data in inputs]
    call = f"{name}({', '.join(shown)})"
    if not isinstance(result, engine.Value):
        raise Slip(f"{call} should return Value(result, edges), not a {type(result).__name__}.")
    compare(call, result.data, expected.detach().numpy())
    if not all(
        isinstance(e, tuple | list) and len(e) == 2 and callable(e[1]) for e in result.edges
    ):
        raise Slip(f"Each edge of {name} should be a pair such as (a, lambda grad: ...).")
    grad = np.asarray(7.0 + np.arange(expected.numel()).reshape(expected.shape))
    parts = [part.numpy() for part in tg.autograd.grad(expected, tensors, tg.tensor(grad))]
    for place, value, part in zip(["first", "second"], values, parts):
        rules = [rule for source, rule in result.edges if source is value]
        if len(rules) != 1:
            raise Slip(f"{name} needs one edge to its {place} input: the Value, not its data.")
        what = f"For {call} and grad = {grad.tolist()}, the result of the {place} input's rule"
        usual = [(-part, "The sign is wrong.")]
        usual += [(other, "That is the other input's rule.") for other in parts]
        if not grad.ndim:
            usual += [
                (part / grad, "That is the slope alone. The chain rule multiplies it by grad.")
            ]
        try:
            found = rules[0](grad.copy())
        except ValueError as error:
            raise Slip(
                f"In {call}, the shapes in the {place} rule do not fit.\n{otherwise}"
            ) from error
        compare(what, found, part, [*usual, *slips(grad)], otherwise)


def check_gradients(engine, text, formula, inputs, otherwise, slips=()):
    """Compare the gradients of formula(operations, *inputs) with the library's."""
    values, tensors = [engine.Value(data) for data in inputs.values()], tracked(inputs.values())
    formula(LIBRARY, *tensors).backward()
    engine.backward(formula(engine, *values))
    for name, value, tensor in zip(inputs, values, tensors):
        compare(f"For L = {text}, {name}.grad", value.grad, tensor.grad.numpy(), slips, otherwise)


def rules(engine):
    check_op(engine, "add", [2, 5], "Both slopes of a + b are 1.")
    check_op(engine, "subtract", [2, 5], "The slopes of a − b are 1 and −1.")
    check_op(engine, "multiply", [2, 5], "The slope of a · b for one input is the other input.")
    hint = "The slope y (1 − y) is made of the sigmoid's result, not of its input."
    check_op(engine, "sigmoid", [2], "The slope is y (1 − y).", lambda grad: [(grad * -2, hint)])


def order(engine):
    w, x = engine.Value(2), engine.Value(3)
    h = engine.multiply(w, x)
    y = engine.sigmoid(h)
    z = engine.sigmoid(y)
    # Going by depth, or by distance from the loss, meets h too early in one of these.
    for text, loss in [("h + z", engine.add(h, z)), ("z + h", engine.add(z, h))]:
        names = {loss: "L", z: "z", y: "y", h: "h", x: "x", w: "w"}
        found = engine.youngest_first(loss)
        if found is None or isinstance(found, set):
            raise Slip(
                "youngest_first should return a list. Use sorted(), since a set has no order."
            )
        found = [names.get(v, "?") if isinstance(v, engine.Value) else "?" for v in found]
        case = f"For h = w * x, y = sigmoid(h), z = sigmoid(y) and L = {text}, the order is "
        case += f"[{', '.join(found)}].\n"
        if "?" in found:
            raise Slip(f"{case}It should hold only this loss's Values. Start afresh in each call.")
        if missing := [name for name in names.values() if name not in found]:
            raise Slip(f"{case}It lacks {', '.join(missing)}. Start at L, and follow every edge.")
        if len(found) > len(names):
            raise Slip(f"{case}A value that comes twice would pass its gradient on twice.")
        if found[-1] == "L":
            raise Slip(f"{case}That is the forward order. The loss must come first.")
        for value, name in names.items():
            for source, _ in value.edges:
                if found.index(names[source]) < found.index(name):
                    raise Slip(
                        f"{case}{names[source]} comes before {name}, which uses it, so its "
                        "gradient is not complete at its turn. Sort the values by their time."
                    )


def backward_pass(engine):
    unseeded = [(0, "All gradients are 0 unless you first set loss.grad to 1.")]
    hint = "For each edge of each value, add rule(value.grad) to source.grad."
    check_gradients(engine, "a * b", lambda _, a, b: a * b, {"a": 2, "b": 5}, hint, unseeded)
    hint = "Give every value a turn, and run its rules on its own grad, not on the loss's."
    inputs = {"a": 2, "b": 5, "c": 3}
    check_gradients(engine, "a * b * c", lambda _, a, b, c: a * b * c, inputs, hint)
    hint = "a is used twice, and one part has replaced the other. Add them up: += and not =."
    check_gradients(engine, "a * a at a = 3", lambda _, a: a * a, {"a": 3}, "", [(3, hint)])
    hint = "h must have both of its parts before its one turn. Loop over youngest_first(loss)."
    for text, formula in {
        "h + sigmoid(sigmoid(h))": lambda ops, w, x: (h := w * x) + ops.sigmoid(ops.sigmoid(h)),
        "sigmoid(sigmoid(h)) + h": lambda ops, w, x: ops.sigmoid(ops.sigmoid(h := w * x)) + h,
    }.items():
        check_gradients(engine, f"{text} with h = w * x", formula, {"w": 0.5, "x": 2}, hint)


def arrays(engine):
    hint = "For c = a @ b, the gradients are grad @ b.T for a, and a.T @ grad for b."
    check_op(engine, "matmul", numbers((2, 3), (3, 4)), hint)
    hint = "Each element gets grad itself: multiply it by an array of ones."
    check_op(engine, "total", numbers((2, 3)), hint)
    hint = "This rule must work element by element: use * and NumPy's functions."
    for name, count in {"subtract": 2, "multiply": 2, "sigmoid": 1}.items():
        check_op(engine, name, numbers(*[(2, 3)] * count), hint)
    check_gradients(
        engine,
        "total(a * b + (a + b))",
        lambda ops, a, b: ops.total(a * b + (a + b)),
        dict(zip("ab", numbers(3, 3))),
        "backward should treat arrays just as it treats numbers.",
    )


def broadcasting(engine):
    for shape, wide, hint in [
        ((4, 3), (4, 3), "A gradient that has the right shape needs no sum."),
        ((3,), (4, 3), "Sum over the axis that was put in front."),
        ((1, 3), (4, 3), "Sum over an axis that was stretched from 1, with keepdims=True."),
        ((4, 1), (4, 3), "Any axis of length 1 may have been stretched, not only the first."),
        ((), (4, 3), "Several axes may have been put in front."),
        ((3,), (3, 3), "New axes go in front, so those are the ones to sum over."),
        ((1, 3, 1), (2, 4, 3, 5), "First sum away the new axes, and then every stretched one."),
    ]:
        [grad], [source] = numbers(wide), tracked([np.zeros(shape)])
        source.expand(wide).backward(tg.tensor(grad))
        expected = source.grad.numpy()
        mean = [
            (expected * expected.size / grad.size, "The parts add up: take the sum, not the mean.")
        ]
        what = f"For a grad of shape {wide}, unbroadcast(grad, {shape})"
        compare(what, engine.unbroadcast(grad, shape), expected, mean, hint)
    hint = "backward must pass each rule's result through unbroadcast, with the source's shape."
    try:
        check_gradients(
            engine,
            "total(sigmoid(c * x + b - d))",
            lambda ops, x, b, c, d: ops.total(ops.sigmoid(c * x + b - d)),
            dict(zip("xbcd", numbers((4, 3), (3,), (4, 1), ()))),
            hint,
        )
    except ValueError as error:
        raise Slip(f"A gradient does not fit a value that was broadcast.\n{hint}") from error
    backward_pass(engine)  # it has been changed since its own stage


def training(engine):
    data = [[0, 0], [0, 1], [1, 0], [1, 1]], [[0], [1], [1], [0]]
    start = numbers((2, 3), (3,), (3, 1), (1,))

    def loss(ops, x, t, w1, b1, w2, b2):
        error = ops.sigmoid(ops.sigmoid(x @ w1 + b1) @ w2 + b2) - t
        return ops.total(error * error)

    def theirs(steps):
        values = [engine.Value(each) for each in (*data, *start)]
        engine.train(lambda: loss(engine, *values), values[2:], 2.0, steps)
        return np.concatenate([np.ravel(value.data) for value in values[2:]])

    def ours(steps, rate=2.0, momentum=0):
        tensors = tracked([*data, *start])
        optimizer = tg.optim.SGD(tensors[2:], abs(rate), momentum, maximize=rate < 0)
        for _ in range(steps):
            optimizer.zero_grad()
            loss(LIBRARY, *tensors).backward()
            optimizer.step()
        return tg.cat([each.detach().flatten() for each in tensors[2:]]).numpy()

    slips = [
        (ours(0), "Nothing moved. Call backward, and then change each parameter's data."),
        (ours(1, rate=-2.0), "That is uphill. Subtract the gradient."),
        (ours(1, rate=1.0), "Multiply the gradient by the rate."),
    ]
    what = "On XOR, the list of all weights after"
    compare(f"{what} one step", theirs(1), ours(1), slips, "Move every parameter, once.")
    hint = "The first step's gradient was still there. Set each parameter's grad to zeros."
    slips = [(ours(2, momentum=1), hint)]
    compare(f"{what} two steps", theirs(2), ours(2), slips, "Call compute_loss() in every step.")
    compare(f"{what} 50 steps", theirs(50), ours(50), otherwise="Take just `steps` steps.")


STAGES = {
    "rules": rules,
    "an order": order,
    "the backward pass": backward_pass,
    "arrays": arrays,
    "broadcasting": broadcasting,
    "training": training,
}


def describe(error):
    """An exception from the learner's code, with the learner's lines only."""
    summary = traceback.TracebackException.from_exception(error)
    summary.stack[:] = [
        frame
        for frame in summary.stack
        if frame.filename != __file__ and "site-packages" not in frame.filename
    ]
    return "".join(summary.format(chain=False))


def check(names, stages=6):
    """Print how the engine in the dict `names` does in its first stages. True if all are right."""
    for number, (title, stage) in enumerate([*STAGES.items()][:stages], 1):
        try:
            stage(Engine(names))
        except NotImplementedError as error:
            name = (
                error.args[0] if error.args else traceback.extract_tb(error.__traceback__)[-1].name
            )
            print(f"Stage {number}, {title}: {name} is still to be written.")
            return False
        except Exception as error:
            hint = str(error) if isinstance(error, Slip) else describe(error)
            print(f"Stage {number}, {title}: not yet.\n\n{hint.strip()}")
            return False
        print(f"Stage {number}, {title}: right.")
    return True


def main(arguments):
    if len(arguments) != 1 or arguments[0] in ("-h", "--help"):
        sys.exit(__doc__)
    sys.stdout.reconfigure(errors="replace")  # not every console has a real minus sign
    names = {"__name__": "my_engine", "__file__": arguments[0]}
    try:
        exec(compile(Path(arguments[0]).read_bytes(), arguments[0], "exec"), names)
    except Exception as error:
        sys.exit(f"Cannot run {arguments[0]}:\n{describe(error)}")
    sys.exit(0 if check(names) else 1)


if __name__ == "__main__":
    main(sys.argv[1:])
