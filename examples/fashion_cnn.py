"""Tell ten kinds of clothes apart with a convolutional network, on Fashion-MNIST.

Run it as `python examples/fashion_cnn.py`. It downloads 30 MB into data/ and trains for about a
minute. After each epoch it saves fashion_cnn.safetensors, from which a stopped run carries on.
At the end it draws its worst mistakes in fashion_cnn.png.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
from tqdm import tqdm

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.utils.data import DataLoader
from tinygrad_edu.vision import datasets, transforms

CHECKPOINT, PICTURE = Path("fashion_cnn.safetensors"), "fashion_cnn.png"
EPOCHS = 3


def make_model():
    return nn.Sequential(
        nn.Conv2d(1, 16, kernel_size=3, padding=1),  # 16 channels of 28×28
        nn.MaxPool2d(2),  # 16 of 14×14
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, kernel_size=3, padding=1),  # 32 of 14×14
        nn.MaxPool2d(2),  # 32 of 7×7
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(32 * 7 * 7, 128),
        nn.ReLU(),
        nn.Linear(128, 10),
    )


def load_data(root):
    """The training and the test set, with pixels of mean 0 and standard deviation 1."""
    transform = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.286, 0.353)])
    return [datasets.FashionMNIST(root, train, transform, download=True) for train in (True, False)]


@tg.no_grad()
def predict(model, dataset):
    """For each picture, the probability of each class."""
    model.eval()
    return tg.cat([model(images) for images, _ in DataLoader(dataset, 250)]).softmax(dim=1)


def train(model, training):
    optimizer = tg.optim.Adam(model.parameters(), lr=0.002)
    loader = DataLoader(training, batch_size=64, shuffle=True)
    scheduler = tg.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS * len(loader))
    parts, done = {"model": model, "optimizer": optimizer, "scheduler": scheduler}, 0
    if CHECKPOINT.exists():
        saved = tg.load(CHECKPOINT)
        for name, part in parts.items():
            part.load_state_dict(saved[name])
        tg.set_rng_state(saved["random"])  # so that the shuffles are those of an unbroken run
        done = saved["epoch"]
        print(f"Loaded {CHECKPOINT}, from after epoch {done}. Delete it to start afresh.")

    for epoch in range(done + 1, EPOCHS + 1):
        total = 0
        for images, labels in tqdm(loader, f"Epoch {epoch} of {EPOCHS}", unit="batch", leave=False):
            loss = nn.functional.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            scheduler.step()
            total += loss.item() * len(labels)
        states = {name: part.state_dict() for name, part in parts.items()}
        tg.save(states | {"epoch": epoch, "random": tg.get_rng_state()}, CHECKPOINT)
        print(f"Epoch {epoch}: mean loss {total / len(training):.4f}. Saved {CHECKPOINT}.")


def plot_mistakes(dataset, probabilities):
    confidence, guesses = probabilities.max(dim=1)
    wrong = (guesses != dataset.targets).nonzero().flatten()
    worst = wrong[confidence[wrong].argsort(descending=True)]
    figure, grid = plt.subplots(3, 8, figsize=(12, 6), layout="constrained")
    for axes in grid.flat:
        axes.axis("off")
    for axes, i in zip(grid.flat, worst):
        guess, label = dataset.classes[guesses[i]], dataset.classes[dataset.targets[i]]
        axes.imshow(dataset.data[i], cmap="gray_r")
        axes.set_title(f"said {guess}\nlabelled {label}", fontsize=9)
    figure.suptitle(f"The most confident of its {len(wrong):,} mistakes")
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", default="data", help="the folder for FashionMNIST/raw/")
    training, test = load_data(parser.parse_args().root)
    tg.manual_seed(0)
    model = make_model()
    train(model, training)
    probabilities = predict(model, test)
    accuracy = (probabilities.argmax(dim=1) == test.targets).float().mean().item()
    print(f"Accuracy on the {len(test):,} held-out images: {accuracy:.1%}")
    plot_mistakes(test, probabilities).savefig(PICTURE)
    print(f"Saved {PICTURE}.")
