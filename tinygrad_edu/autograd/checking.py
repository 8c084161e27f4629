"""Checking gradients against finite differences.

sandbox.py gives the function float64 copies to work on, differences.py searches for a mismatch,
and blame.py finds its cause.
"""

import contextlib
import textwrap
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..engine import InputError
from ..engine.backward import leading_to
from ..tensors import Tensor
from ..tensors.gradients import seed_for
from ..tensors.not_finite import describe, is_finite
from .blame import (
    other_cause,
    out_of_sight,
    parameter_names,
    parameters_of,
    table,
    wrong_rule,
    wrong_second_derivative,
)
from .differences import (
    OUTSIDE_DOMAIN,
    Function,
    Tolerances,
    Trial,
    derivative,
    entry,
    flat,
    investigate,
    outputs_in,
)
from .passes import is_several, one_for_each
from .sandbox import sandbox, with_gaps

NO_VERDICT = {
    "kink": "The function has a kink or a jump here, as relu has at 0 and max at a tie, so it has "
    "no derivative to compare with. This is no sign of a wrong rule. Move the input a little.",
    "unclear": "Finite differences do not settle here. The input is at the edge of the function's "
    "domain, or the function is too steep, too large or rounded to float32. This is no sign of a "
    "wrong rule. Try other inputs.",
}


class GradcheckError(RuntimeError):
    """A failed check. `op` names the op at fault, if there is one.

    `inconclusive` means that these inputs allow no verdict, and that others may.
    """

    def __init__(self, *paragraphs: str, op: str | None = None, inconclusive: bool = False) -> None:
        lines = "\n\n".join(paragraphs).split("\n")
        filled = [line if line.startswith(" ") else textwrap.fill(line, 88) for line in lines]
        super().__init__("\n".join(filled))  # the indented lines are tables
        self.op, self.inconclusive = op, inconclusive


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
) -> bool:
    """Compare the gradients of `func(*inputs)` with (f(x + eps) − f(x − eps)) / 2 eps.

    >>> tg.gradcheck(nn.Linear(3, 2), tg.randn(4, 3, requires_grad=True))
    True

    Every input, parameter and captured tensor that requires grad is checked, on float64 copies.
    A failure raises `GradcheckError`, which names the op at fault. Two values agree if they are
    within atol + rtol · |slope|, where atol shrinks in step with gradients that are all below 1.
    Large inputs, or any with `fast_mode`, are moved in random directions, many elements at once.

    Forward mode is built on backward, so `check_forward_ad` checks both. The other `check_`
    options and `masked` concern features of PyTorch that have no counterpart here.
    """
    if not (check_forward_ad or check_backward_ad):
        raise InputError("With check_forward_ad and check_backward_ad off, nothing is checked.")
    tolerances = Tolerances(eps, atol, rtol, nondet_tol)
    with contextlib.suppress(*[] if raise_exception else [GradcheckError]):
        with first_order(func, inputs, tolerances, fast_mode) as run:
            if check_forward_ad:
                second_order(*run, None, fast_mode, only_weights=True)
        return True
    return False


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    gen_non_contig_grad_outputs: bool = False,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    fast_mode: bool = False,
    masked: bool = False,
) -> bool:
    """Run `gradcheck` on `func`, and then on its gradient, which checks second derivatives.

    >>> tg.autograd.gradgradcheck(tg.tanh, tg.randn(3, requires_grad=True))
    True

    `grad_outputs` weights the outputs, and is random if left out.
    """
    if not (check_fwd_over_rev or check_rev_over_rev):
        raise InputError("With check_fwd_over_rev and check_rev_over_rev off, nothing is checked.")
    tolerances = Tolerances(eps, atol, rtol, nondet_tol)
    with contextlib.suppress(*[] if raise_exception else [GradcheckError]):
        with first_order(func, inputs, tolerances, fast_mode) as run:
            second_order(*run, grad_outputs, fast_mode, gaps=gen_non_contig_grad_outputs)
        return True
    return False


@contextlib.contextmanager
def first_order(
    func: Any, inputs: Any, tolerances: Tolerances, fast: bool
) -> Iterator[tuple[Trial, dict[str, Tensor]]]:
    """Check first derivatives, and yield the run and its leaves while still in the sandbox."""
    if not (tolerances.eps > 0 and all(0 <= each < np.inf for each in tolerances)):
        raise InputError(
            f"eps must be above 0, and the others finite and at least 0, not {tolerances}."
        )
    inputs = tuple(inputs) if is_several(inputs) else (inputs,)
    arguments = () if parameters_of(func) is None else inputs  # as for `lambda: loss(model(x))`
    labels = zip(arguments, parameter_names(func, len(inputs)))

    def function() -> dict[str, Tensor]:
        return outputs_in(func(*arguments), "output")

    with sandbox({"model": func}, {"inputs": inputs}) as names, np.errstate(all="ignore"):
        trial = Trial(function, tolerances)
        given = [*inputs, *(func.parameters() if hasattr(func, "named_parameters") else ())]
        given = [each for each in given if isinstance(each, Tensor) and each.requires_grad]
        nodes = set(trial.nodes)
        used = [each for each in names if each._node in nodes]
        names |= {x: label for x, label in labels if isinstance(x, Tensor)}
        leaves: dict[str, Tensor] = {}
        for leaf in dict.fromkeys([*given, *used]):
            name = names[leaf] or "tensor"
            leaves[f"{name}_{len(leaves)}" if name in leaves else name] = leaf
        require_checkable(trial, leaves)
        require_deterministic(function, tolerances, runs=2)
        compare(trial, leaves, fast)
        if not any(each.numel() and each._node in nodes for each in given or used):
            raise GradcheckError(
                "Nothing was checked: no output depends on the inputs. Does the function use its "
                "arguments, and not copies made earlier?",
                inconclusive=True,
            )
        yield trial, leaves


def second_order(
    trial: Trial,
    leaves: dict[str, Tensor],
    grad_outputs: Any,
    fast: bool,
    gaps: bool = False,
    only_weights: bool = False,
) -> None:
    """Check the gradient as a function of the leaves and of the outputs' weights."""
    weights = trial.random_weights()
    for weight, given in zip(weights, one_for_each(weights, grad_outputs)):
        if given is not None:
            weight.detach().copy_(seed_for(weight, given, False))
        if gaps and weight.ndim:
            weight._array = with_gaps(weight._array)
    second = Trial(derivative(trial.function, leaves, weights), trial.tolerances)
    named = {f"{name}.grad": weight for name, weight in zip(trial.outputs, weights)}
    compare(second, named if only_weights else leaves | named, fast, first=trial)


def compare(
    trial: Trial, leaves: dict[str, Tensor], fast: bool, first: Trial | None = None
) -> None:
    """Raise the report if there is a mismatch. With `first`, the trial is that one's gradient."""
    finding = investigate(trial, list(leaves.values()), fast)
    if finding is None:
        if culprit := wrong_rule(trial, out_of_sight(trial, leaves.values())):
            heading = "Some gradients are too small to check, so their ops were checked one by one."
            raise GradcheckError(heading, culprit[1], op=culprit[0])
        return
    # A small random function can repeat itself by chance, and dropout does so for an input of 0.
    shift = np.full(finding.leaf.shape, 1e-3)
    with contextlib.suppress(*OUTSIDE_DOMAIN):
        require_deterministic(lambda: trial.moved(finding.leaf, shift), trial.tolerances, runs=20)
    name = next(name for name, leaf in leaves.items() if leaf is finding.leaf)
    subject = f"The {'second derivative' if first else 'gradient'} with respect to {name}"
    evidence = table(finding, name)
    if advice := NO_VERDICT.get(finding.mismatch.kind):
        raise GradcheckError(f"{subject} cannot be checked.", evidence, advice, inconclusive=True)
    op, cause = (
        wrong_rule(finding.trial, leading_to([finding.leaf._source()], finding.trial.nodes))
        or (first and wrong_second_derivative(first))
        or (None, other_cause(finding, name))
    )
    if finding.trial is not trial:
        evidence += (
            "\n  (The inputs were moved by up to 0.001, to get away from a kink or an edge.)"
        )
    raise GradcheckError(f"{subject} is wrong.", evidence, cause, op=op)


def require_checkable(trial: Trial, leaves: dict[str, Tensor]) -> None:
    if not leaves:
        raise InputError(
            "Nothing was checked: no input or parameter requires grad. Create the inputs with "
            "requires_grad=True."
        )
    if not trial.values.size:
        raise GradcheckError(
            "Nothing was checked: the function returned no tensor that holds floats. Return the "
            "tensor itself, not its item() or numpy().",
            inconclusive=True,
        )
    if not trial.is_usable:
        name, value = entry(trial.outputs, int(np.isfinite(trial.values).argmin()))
        results = ((node, node.values[-1]) for node in trial.nodes if node.values)
        origins = (describe(node, out, "gave") for node, out in results if not is_finite(out))
        raise GradcheckError(
            f"Nothing was checked: {name} is {'NaN' if np.isnan(value) else value}. Choose "
            f"inputs for which the function is finite.\n{next(origins, '')}".strip(),
            inconclusive=True,
        )


def require_deterministic(function: Function, tolerances: Tolerances, runs: int) -> None:
    first = flat(function())
    for again in (flat(function()) for _ in range(runs - 1)):
        if again.shape != first.shape or (abs(again - first) > tolerances.nondet_tol).any():
            raise GradcheckError(
                "The function is not deterministic: the same inputs gave different outputs. It is "
                "random, as dropout is, or it keeps state. This is no sign of a wrong rule. Call "
                "model.eval(), or call manual_seed(0) at the start of the function."
            )
