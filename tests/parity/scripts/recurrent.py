"""Predicting the next letter with recurrent layers, and sampling from the result."""

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

torch.manual_seed(5)
text = "the gradient flows back through time "
letters = sorted(set(text))
codes = torch.tensor([letters.index(letter) for letter in text], dtype=torch.long)
inputs, targets = codes[:-1].view(3, 12), codes[1:].view(3, 12)


class Model(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.embed = nn.Embedding(len(letters), 6)
        self.rnn = kind(6, 10, num_layers=2, batch_first=True)
        self.out = nn.Linear(10, len(letters))

    def forward(self, x, state=None):
        x, state = self.rnn(self.embed(x), state)
        return self.out(x.reshape(-1, x.size(2))), state


for kind in (nn.RNN, nn.GRU, nn.LSTM):
    model = Model(kind)
    print(model, [name for name, _ in model.rnn.named_parameters()])
    optimizer = torch.optim.RMSprop(model.parameters(), lr=0.01, alpha=0.9)
    for step in range(12):
        logits, state = model(inputs)
        loss = nn.CrossEntropyLoss()(logits, targets.reshape(-1))
        model.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        if step % 4 == 0:
            print(f"loss {loss.item():.3f}, perplexity {loss.exp():5.2f}, norm {norm:.3f}")
    code, state, sample = inputs[:1, :1], None, ""
    with torch.no_grad():
        for _ in range(20):
            logits, state = model(code, state)
            code = torch.multinomial(logits.div(0.8).exp(), num_samples=1)
            sample += letters[code.item()]
    print(repr(sample))

both_ways = nn.LSTM(input_size=3, hidden_size=2, bidirectional=True)
output, (hidden, cell) = both_ways(torch.randn(2, 1, 3), (torch.zeros(2, 1, 2),) * 2)
print(output, hidden, cell.shape)

step_by_step, hidden, loss = nn.RNNCell(len(letters), 4), torch.zeros(1, 4), 0
for code in codes[:5]:
    hidden = step_by_step(F.one_hot(code, len(letters)).float().unsqueeze(0), hidden)
    loss += hidden.pow(2).sum()
loss.backward()
for p in step_by_step.parameters():
    p.data.add_(p.grad.data, alpha=-0.1)
print(hidden, loss, step_by_step.bias_hh, hidden.topk(1))
print(pad_sequence([codes[:3], codes[:1]], batch_first=True))
