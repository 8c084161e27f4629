"""Every PyTorch name that public courses use is here."""

import functools
from pathlib import Path

import tinygrad_edu as tg


class Probe(tg.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        Probe.context = ctx
        return x * 1


def test_no_name_is_missing():
    weight = tg.ones(1, requires_grad=True)
    kept = Probe.apply(weight)
    optimizer = tg.optim.SGD([weight])
    roots = {
        "torch": tg,
        "torchvision": tg.vision,
        "Tensor": kept.detach(),
        "Module": tg.nn.Module(),
        "Optimizer": optimizer,
        "LRScheduler": tg.optim.lr_scheduler.StepLR(optimizer, 1),
        "FunctionCtx": Probe.context,
    }
    missing = []
    for name in Path(__file__).with_name("course_names.txt").read_text().split():
        root, *path, last = name.split(".")
        if last not in dir(functools.reduce(getattr, path, roots[root])):
            missing.append(name)
    assert missing == []
