"""Self-attention written out, then in a tiny language model."""

import math

import torch
import torch.nn as nn
from torch.nn import functional as F

torch.manual_seed(1337)
torch.set_float32_matmul_precision("high")
words = torch.rand(4, 3)
scores = torch.empty(4, 4)
for i, query in enumerate(words):
    for j, key in enumerate(words):
        scores[i, j] = torch.dot(query, key)
future = torch.triu(torch.ones(4, 4), diagonal=1).bool()
print(scores.masked_fill(future, -torch.inf), torch.softmax(scores, dim=-1).sum(dim=-1))
print(F.scaled_dot_product_attention(words[None], words[None], words[None], is_causal=True))
attention = nn.MultiheadAttention(embed_dim=3, num_heads=1, batch_first=True)
print(attention, *attention(words[None], words[None], words[None], attn_mask=future), sep="\n")

VOCABULARY, CONTEXT, WIDTH, HEADS = 11, 6, 8, 2


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList([nn.LayerNorm(WIDTH) for _ in range(2)])
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.dropout = nn.Dropout(0.1)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 16), nn.GELU(), nn.Linear(16, WIDTH))
        self.register_buffer("tril", torch.tril(torch.ones(CONTEXT, CONTEXT)))

    def forward(self, x):
        B, T, C = x.size()
        parts = self.qkv(self.norms[0](x)).split(WIDTH, dim=2)
        q, k, v = (part.view(B, T, HEADS, C // HEADS).transpose(1, 2) for part in parts)
        weights = q @ k.transpose(-2, -1) / math.sqrt(k.size(-1))
        weights.masked_fill_(self.tril[:T, :T] == 0, float("-inf"))
        mixed = self.dropout(F.softmax(weights, dim=-1)) @ v
        x = x + mixed.transpose(1, 2).contiguous().view(B, T, C)
        return x + self.mlp(self.norms[1](x))


class LanguageModel(nn.Module):
    def __init__(self):
        super().__init__()
        tables = {"token": nn.Embedding(VOCABULARY, WIDTH), "place": nn.Embedding(CONTEXT, WIDTH)}
        self.tables = nn.ModuleDict(tables)
        self.blocks = nn.Sequential(*[Block() for _ in range(2)])
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)
        self.head.weight = self.tables.token.weight
        torch.nn.init.normal_(self.head.weight, mean=0.0, std=0.2)

    def forward(self, tokens):
        places = torch.arange(tokens.shape[1], device=tokens.device)
        return self.head(self.blocks(self.tables.token(tokens) + self.tables["place"](places)))


model = LanguageModel()
print(model, sum(p.nelement() for p in model.parameters()) / 1e6, "M parameters")
groups = [
    {"params": [p for p in model.parameters() if p.dim() >= 2], "weight_decay": 0.1},
    {"params": [p for p in model.parameters() if p.dim() < 2], "weight_decay": 0.0},
]
optimizer = torch.optim.AdamW(groups, lr=1e-2, betas=(0.9, 0.95))
scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=20)
data, losses = torch.arange(100) * 3 % VOCABULARY, torch.zeros(20)
for step in range(20):
    starts = torch.randint(len(data) - CONTEXT, (4,))
    x = torch.stack([data[i : i + CONTEXT] for i in starts])
    y = torch.stack([data[i + 1 : i + CONTEXT + 1] for i in starts])
    loss = F.cross_entropy(model(x).flatten(0, 1), y.view(-1), ignore_index=-1)
    optimizer.zero_grad(set_to_none=True)
    loss.backward()
    optimizer.step()
    scheduler.step()
    losses[step] = loss.item()
print(losses, model(x)[0, -1])

model.eval()
tokens, generator = torch.zeros((1, 1), dtype=torch.long), torch.Generator().manual_seed(7)
for _ in range(12):
    logits = model(tokens[:, -CONTEXT:])[:, -1, :].detach()
    logits[logits < torch.topk(logits, 3).values[:, [-1]]] = -float("Inf")
    following = torch.multinomial(logits.softmax(-1), 1, generator=generator)
    tokens = torch.cat((tokens, following), dim=1)
print(tokens[0].tolist())
