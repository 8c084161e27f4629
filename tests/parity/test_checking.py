import inspect

import pytest
import torch

import tinygrad_edu as tg
from tests.testing.closeness_cases import outcomes
from tinygrad_edu.testing import assert_close


@pytest.mark.parametrize(
    "ours, theirs",
    [
        (tg.gradcheck, torch.autograd.gradcheck),
        (tg.autograd.gradgradcheck, torch.autograd.gradgradcheck),
        (assert_close, torch.testing.assert_close),
    ],
)
def test_signatures(ours, theirs):
    def parameters(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    assert parameters(ours) == parameters(theirs)


def test_pytorch_agrees_on_what_is_close():
    passed, expected = outcomes(torch, torch.testing.assert_close)
    assert passed == expected
