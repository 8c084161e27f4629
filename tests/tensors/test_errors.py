"""Bad input to the tensor functions gets an error that names the cause."""

import numpy as np
import pytest

import tinygrad_edu as tg

m = tg.ones(2, 3)
ERRORS = [
    (lambda: m + tg.ones(2), tg.InputError, r"\(2, 3\) and \(2,\).*do not broadcast"),
    (lambda: m < tg.ones(2), tg.InputError, r"\(2, 3\) and \(2,\)"),
    (lambda: m @ m, tg.InputError, r"\(2, 3\) and \(2, 3\).*Transpose"),
    (lambda: m @ 2, tg.InputError, r"Use \*"),
    (lambda: m.mm(tg.ones(3)), tg.InputError, r"\(2, 3\) and \(3,\)"),
    (lambda: m.view(4), tg.InputError, r"shape '\[4\]' is invalid for input of size 6"),
    (lambda: m.reshape(-2, 3), tg.InputError, "invalid"),
    (lambda: m.T.view(6), tg.InputError, "Use reshape"),
    (lambda: m.sum(2), IndexError, r"\[-2, 1\], but got 2"),
    (lambda: m.sum((0, -2)), tg.InputError, "twice"),
    (lambda: m.item(), tg.InputError, r"\(2, 3\) is not one number"),
    (lambda: bool(m), tg.InputError, r"any\(\) or all\(\)"),
    (lambda: m[0.5], IndexError, "whole numbers"),
    (lambda: m.gather(1, tg.tensor([[-1]])), IndexError, "from 0 to 2"),
    (lambda: m.masked_fill(m, 0), tg.InputError, "must be boolean"),
    (lambda: m.to("cuda"), tg.InputError, "CPU only"),
    (lambda: m.expand(2, 2, 3).zero_(), tg.InputError, r"clone\(\)"),
    (lambda: m.long().div_(2), tg.InputError, "does not fit in place"),
    (lambda: m[0].clone().add_(m), tg.InputError, r"\(2, 3\) does not fit"),
    (lambda: m.clone().__setitem__(0, tg.ones(2)), tg.InputError, r"\(2,\).*\(3,\)"),
    (lambda: m.long() // 0, ZeroDivisionError, "divided by zero"),
    (lambda: tg.cat([m, tg.ones(2, 2)]), tg.InputError, r"\(2, 3\) and \(2, 2\)"),
    (lambda: tg.cat(m), tg.InputError, "needs a list"),
    (lambda: tg.tensor([[1], [1, 2]]), tg.InputError, "differ in length"),
    (lambda: tg.tensor(["1"]), TypeError, "real numbers"),
    (lambda: tg.tensor(["1"], dtype=tg.float32), TypeError, "real numbers"),
    (lambda: tg.tensor([None]), TypeError, "real numbers"),
    (lambda: tg.tensor([1j]), TypeError, "real numbers"),
    (lambda: m + "1", TypeError, "unsupported operand"),
    (lambda: m + None, TypeError, "None"),
    (lambda: tg.tensor([1], requires_grad=True), tg.InputError, "Write 1.0"),
    (lambda: tg.tensor([tg.ones((), requires_grad=True)]), tg.InputError, "stack"),
    (lambda: tg.zeros(2, layout="sparse"), TypeError, "only layout=torch.strided"),
    (lambda: tg.zeros(2, colour="red"), TypeError, "no keyword 'colour'"),
    (lambda: tg.zeros(-1), tg.InputError, "negative"),
    (lambda: tg.rand(2, dtype=tg.long), tg.InputError, "randint"),
    (lambda: tg.randint(3, 3, (1,)), tg.InputError, "no range"),
    (lambda: tg.multinomial(tg.tensor([1.0, -0.5]), 1), tg.InputError, "softmax"),
    (lambda: tg.bernoulli(m * 2), tg.InputError, "from 0 to 1"),
    (lambda: tg.from_numpy([1.0]), TypeError, "needs an array"),
    (lambda: np.asarray(tg.ones(1, requires_grad=True)), tg.InputError, "detach"),
]


@pytest.mark.parametrize(("mistake", "kind", "message"), ERRORS, ids=[row[2] for row in ERRORS])
def test_error(mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake()
