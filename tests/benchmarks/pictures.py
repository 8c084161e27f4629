"""An epoch of an MLP on Fashion-MNIST, loading included, beside PyTorch with torchvision.

It reads the files of Debian's dataset-fashion-mnist.
"""

import gzip
import math
import sys
import tempfile
from pathlib import Path

import torch

import tinygrad_edu as tg
from tests.real_torchvision import torchvision
from tests.vision.support import FASHION, write
from tinygrad_edu import vision

from .timing import header, pretty, ratio, row, seconds

FIRST_STEPS = {
    "`ToTensor` and `Normalize`": lambda T: [],
    "`RandomCrop` and `RandomHorizontalFlip` too": lambda T: [
        T.RandomCrop(28, padding=2),
        T.RandomHorizontalFlip(),
    ],
}


def build(lib, pictures, root, first_steps):
    """A function that trains a new 784-256-10 network for an epoch, and returns its mean loss."""
    nn, T = lib.nn, pictures.transforms
    transform = T.Compose([*first_steps(T), T.ToTensor(), T.Normalize((0.286,), (0.353,))])
    dataset = pictures.datasets.FashionMNIST(root, transform=transform)
    loader = lib.utils.data.DataLoader(dataset, batch_size=64, shuffle=True)

    def epoch():
        lib.manual_seed(0)
        model = nn.Sequential(nn.Flatten(), nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10))
        optimizer, total = lib.optim.SGD(model.parameters(), lr=0.05), 0
        for images, labels in loader:
            loss = nn.functional.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        return total / len(loader)

    return epoch


if __name__ == "__main__":
    header("An epoch of an MLP on Fashion-MNIST", "PyTorch", "tinygrad_edu", "Speed")
    with tempfile.TemporaryDirectory() as root:
        files = {path.stem: gzip.decompress(path.read_bytes()) for path in FASHION.iterdir()}
        write(Path(root, "FashionMNIST", "raw"), files)
        for title, first_steps in FIRST_STEPS.items():
            if all(word in title for word in sys.argv[1:]):
                theirs = build(torch, torchvision, root, first_steps)
                ours = build(tg, vision, root, first_steps)
                assert math.isclose(ours(), theirs(), rel_tol=1e-2), title
                slow, fast = seconds(theirs, ours, rounds=3)
                row(title, pretty(slow), pretty(fast), ratio(slow, fast))
