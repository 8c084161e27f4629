"""Read handwritten digits with a two-layer network.

Run it as `python examples/digits_mlp.py`. It saves digits_mlp.png in the current folder.
The 1,797 images of 8×8 pixels come with scikit-learn, so nothing is downloaded.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import trange

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.utils.data import DataLoader, TensorDataset


def make_model():
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(8 * 8, 256),
        nn.ReLU(),
        nn.Dropout(0.2),
        nn.Linear(256, 10),
    )


def load_data():
    """Images of shape (1, 8, 8) and their labels: some to train on, and a quarter held out."""
    digits = load_digits()
    images, labels = digits.images[:, None].astype("float32") / 16, digits.target
    parts = train_test_split(images, labels, test_size=0.25, stratify=labels, random_state=0)
    train_images, test_images, train_labels, test_labels = map(tg.tensor, parts)
    return TensorDataset(train_images, train_labels), TensorDataset(test_images, test_labels)


@tg.no_grad()
def predict(model, images):
    return model.eval()(images).argmax(dim=1)


def accuracy(model, dataset):
    images, labels = dataset.tensors
    return (predict(model, images) == labels).float().mean().item()


def train(model, training, held_out, epochs):
    """Train the model, and return its two accuracies after each epoch."""
    loader = DataLoader(training, batch_size=32, shuffle=True)
    loss_function = nn.CrossEntropyLoss()
    optimizer = tg.optim.Adam(model.parameters(), lr=0.005)
    scheduler = tg.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    history = []
    for _ in (progress := trange(epochs, unit="epoch")):
        model.train()
        for images, labels in loader:
            loss = loss_function(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        scheduler.step()
        history.append((accuracy(model, training), accuracy(model, held_out)))
        progress.set_postfix(loss=f"{loss.item():.3f}", held_out=f"{history[-1][1]:.1%}")
    return history


def plot(model, held_out, history):
    """The learning curves, and some held-out images with the mistakes first."""
    figure = plt.figure(figsize=(11, 4), layout="constrained")
    left, right = figure.subfigures(1, 2)
    curves = left.subplots()
    curves.plot(
        range(1, len(history) + 1), 100 * tg.tensor(history), label=["training", "held out"]
    )
    curves.set(xlabel="epoch", ylabel="correct (%)")
    curves.locator_params(axis="x", integer=True)
    curves.legend()
    left.suptitle("Accuracy")

    images, labels = held_out.tensors
    guesses = predict(model, images)
    for axes, i in zip(right.subplots(3, 6).flat, (guesses == labels).int().argsort(stable=True)):
        guess, label = guesses[i].item(), labels[i].item()
        axes.imshow(images[i, 0], cmap="gray_r")
        axes.set(xticks=[], yticks=[])
        if guess == label:
            axes.set_title(guess)
        else:
            axes.set_title(f"{guess} (is {label})", color="tab:red")
    right.suptitle("Its answers for held-out images, mistakes first")
    return figure


def run(model, epochs, picture):
    training, held_out = load_data()
    print(model)
    print(f"{sum(each.numel() for each in model.parameters()):,} parameters", flush=True)
    history = train(model, training, held_out, epochs)
    print(f"Accuracy on the {len(training):,} training images: {history[-1][0]:.1%}")
    print(f"Accuracy on the {len(held_out):,} held-out images: {history[-1][1]:.1%}")
    plot(model, held_out, history).savefig(picture)
    print(f"Saved {picture}.")


if __name__ == "__main__":
    tg.manual_seed(0)
    run(make_model(), epochs=40, picture="digits_mlp.png")
