"""Train a small transformer to continue a text, one character at a time.

Run it as `python examples/char_transformer.py [FILE] [--steps N]`. It prints some text that the
model wrote, and saves char_transformer.png in the current folder.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
from tqdm import trange

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tinygrad_edu import nn

CONTEXT, WIDTH, HEADS, LAYERS, BATCH = 32, 64, 4, 2, 16
SHORTEST = 10 * (CONTEXT + 1)  # so that the tenth that is held out holds one example

STORY = """\
A small network lived at the top of a hill, and all it knew was how wrong it was.
Every morning it made a guess, and every evening the loss came to say how far the guess had missed.
"Who is to blame?" asked the loss.
"A little of it is mine," said the last layer, "and the rest came from the layer before me."
"A little of it is mine," said the layer before, "and the rest came from the layer before me."
So the blame went back from layer to layer, until every weight knew its share.
Then every weight took one small step down the hill, and the network went to sleep.
On some days the step was too long, and the network woke on the far side of the valley.
On some days the step was too short, and the network woke where it had been the day before.
But on most days the guess was a little better, and the loss had a little less to say.
One evening the loss came and had nothing to say at all.
"Have I learned the world?" asked the network.
"You have learned this story," said the loss. "To learn the world, you will need a longer one."
So the network went to look for a longer story, one small step at a time.
"""


class Block(nn.Module):
    """Each position gathers from the earlier ones, then works on what it has found."""

    def __init__(self):
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.query_key_value = nn.Linear(WIDTH, 3 * WIDTH)
        self.mix_heads = nn.Linear(WIDTH, WIDTH)
        self.network = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.ReLU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x):  # (batch, positions, width)
        parts = self.query_key_value(self.norm1(x)).chunk(3, dim=-1)
        query, key, value = (part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in parts)
        found = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.mix_heads(found.transpose(1, 2).flatten(2))
        return x + self.network(self.norm2(x))


class Transformer(nn.Module):
    """For each position, a score for every character that might come next."""

    def __init__(self, alphabet_size):
        super().__init__()
        self.character = nn.Embedding(alphabet_size, WIDTH)
        self.position = nn.Embedding(CONTEXT, WIDTH)
        self.blocks = nn.Sequential(*[Block() for _ in range(LAYERS)], nn.LayerNorm(WIDTH))
        self.scores = nn.Linear(WIDTH, alphabet_size)

    def forward(self, codes):  # (batch, positions)
        x = self.character(codes) + self.position(tg.arange(codes.shape[1]))
        return self.scores(self.blocks(x))


def loss_on(model, codes):
    """How badly the model predicts each next character of some random passages."""
    starts = tg.randint(len(codes) - CONTEXT, (BATCH, 1))
    passages = codes[starts + tg.arange(CONTEXT + 1)]
    return F.cross_entropy(model(passages[:, :-1]).flatten(0, 1), passages[:, 1:].flatten())


def train(model, codes, steps):
    """Train on 90% of the text. Return (step, loss, loss on the rest) at intervals."""
    split = len(codes) - len(codes) // 10
    optimizer = tg.optim.AdamW(model.parameters(), lr=0.005)
    scheduler = tg.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    history = []
    for step in (progress := trange(1, steps + 1, unit="step")):
        loss = loss_on(model, codes[:split])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        scheduler.step()
        if step % 10 == 0 or step in (1, steps):
            with tg.no_grad():
                history.append((step, loss.item(), loss_on(model, codes[split:]).item()))
            progress.set_postfix(loss=f"{loss.item():.2f}")
    return history


@tg.no_grad()
def continued(model, codes, length=300, temperature=0.6):
    """The codes, followed by more that are drawn one by one. A low temperature plays safe."""
    for _ in range(length):
        scores = model(codes[None, -CONTEXT:])[0, -1]
        codes = tg.cat([codes, tg.multinomial(F.softmax(scores / temperature, dim=0), 1)])
    return codes


def plot(history):
    steps, training, held_out = zip(*history)
    figure, axes = plt.subplots(layout="constrained")
    axes.plot(steps, training, ".-", label="training text")
    axes.plot(steps, held_out, ".-", label="held-out text")
    axes.set(title="Predicting the next character", xlabel="step", ylabel="loss", ylim=(0, None))
    axes.legend()
    return figure


def read_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", nargs="?", type=Path, help="UTF-8 text (default: a short story)")
    parser.add_argument("--steps", type=int, default=400, help="training steps (default: 400)")
    arguments = parser.parse_args()
    try:
        text = arguments.file.read_text(encoding="utf-8-sig") if arguments.file else STORY
    except OSError as error:
        parser.error(f"cannot read {arguments.file}: {error.strerror}")
    except UnicodeDecodeError:
        parser.error(f"{arguments.file} is not UTF-8 text. Save it in that encoding.")
    if len(text) < SHORTEST:
        parser.error(f"{arguments.file} is too short: {len(text)} characters, of {SHORTEST} needed")
    if arguments.steps < 1:
        parser.error("--steps must be at least 1")
    return text, arguments.steps


def main():
    text, steps = read_arguments()
    alphabet = sorted(set(text))
    code_of = {character: code for code, character in enumerate(alphabet)}
    codes = tg.tensor([code_of[character] for character in text])

    tg.manual_seed(0)
    model = Transformer(len(alphabet))
    size = sum(each.numel() for each in model.parameters())
    print(f"{len(text):,} characters of {len(alphabet)} kinds, {size:,} parameters", flush=True)
    history = train(model, codes, steps)
    plot(history).savefig("char_transformer.png")

    (_, first, _), (_, last, held_out) = history[0], history[-1]
    print(f"The loss went from {first:.2f} to {last:.2f}. On held-out text it is {held_out:.2f}.")
    if held_out > 2 * last:
        print("That gap means that the model has learned its text by heart. Give it a longer one.")
    print(f"\nGiven the first {CONTEXT // 2} characters, it writes:\n")
    print("".join(alphabet[code] for code in continued(model, codes[: CONTEXT // 2]).tolist()))
    print("\nSaved char_transformer.png.")


if __name__ == "__main__":
    main()
