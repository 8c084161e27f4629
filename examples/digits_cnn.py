"""Read handwritten digits with a convolutional network.

Run it as `python examples/digits_cnn.py`. It saves digits_cnn.png in the current folder.
Only the model is new: the data, the training loop and the plot are those of digits_mlp.py.
"""

from digits_mlp import run

import tinygrad_edu as tg
from tinygrad_edu import nn


def make_model():
    return nn.Sequential(
        nn.Conv2d(1, 16, kernel_size=3, padding=1),  # 16 channels of 8×8
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.MaxPool2d(2),  # 16 of 4×4
        nn.Conv2d(16, 32, kernel_size=3, padding=1),  # 32 of 4×4
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.MaxPool2d(2),  # 32 of 2×2
        nn.Flatten(),
        nn.Linear(32 * 2 * 2, 10),
    )


if __name__ == "__main__":
    tg.manual_seed(0)
    run(make_model(), epochs=15, picture="digits_cnn.png")
