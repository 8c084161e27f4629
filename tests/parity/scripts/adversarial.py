"""A generator and a discriminator, each with its own optimizer, and a gradient penalty."""

import numpy as np
import torch
from torch import nn
from torch.autograd import Variable

torch.random.manual_seed(9)
np.random.seed(9)
Tensor = torch.cuda.FloatTensor if torch.cuda.is_available() else torch.FloatTensor
generator = nn.Sequential(nn.Linear(3, 8), nn.LeakyReLU(0.2, inplace=True), nn.Linear(8, 2))
discriminator = nn.Sequential(nn.Linear(2, 8), nn.ELU(), nn.Linear(8, 1))
print(generator, discriminator)
optimizer_g = torch.optim.Adam(generator.parameters(), lr=0.01, betas=(0.5, 0.999))
optimizer_d = torch.optim.Adagrad(discriminator.parameters(), lr=0.05)
criterion = nn.BCEWithLogitsLoss()
valid = Variable(Tensor(16, 1).fill_(1.0), requires_grad=False)
invalid = torch.zeros_like(valid)

for step in range(40):
    real = (torch.randn(16, 2) * 0.5 + 2).type(Tensor)
    fake = generator(Variable(Tensor(np.random.normal(0, 1, (16, 3)))))
    optimizer_g.zero_grad()
    loss_g = criterion(discriminator(fake), valid)
    loss_g.backward()
    optimizer_g.step()

    share = torch.rand(16, 1).expand_as(real)
    between = (share * real + (1 - share) * fake.detach()).requires_grad_(True)
    (slopes,) = torch.autograd.grad(discriminator(between), between, valid, create_graph=True)
    penalty = ((slopes.norm(2, dim=1) - 1) ** 2).mean()
    optimizer_d.zero_grad()
    loss_d = criterion(discriminator(real), valid) + 0.1 * penalty
    loss_d += criterion(discriminator(fake.detach()), invalid)
    loss_d.backward()
    optimizer_d.step()
    for p in discriminator.parameters():
        p.data.clamp_(-1, 1)
    if step % 10 == 0:
        print(f"[D loss: {loss_d.item():.4f}] [G loss: {loss_g.item():.4f}]", penalty)
print(fake.mean(0), fake.std(0), fake.var(0, unbiased=False))
