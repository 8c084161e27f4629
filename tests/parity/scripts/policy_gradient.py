"""REINFORCE in a corridor, then a variational autoencoder."""

import torch
from torch import nn
from torch.distributions import Bernoulli, Independent, Normal
from torch.distributions.categorical import Categorical
from torch.distributions.kl import kl_divergence

torch.manual_seed(1)
policy = nn.Sequential(nn.Linear(5, 8), nn.SELU(), nn.Linear(8, 2), nn.Softmax(-1))
optimizer = torch.optim.Adam(policy.parameters(), lr=0.02)
for episode in range(12):
    place, log_probs = 2, []
    while 0 < place < 4:
        choice = Categorical(policy(torch.eye(5)[place]))
        action = choice.sample()
        log_probs.append(choice.log_prob(action))
        place += 2 * action.item() - 1
    loss = -(place / 2 - 1) * torch.stack(log_probs).sum() - 0.01 * choice.entropy()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(episode, place, len(log_probs), f"{loss.item():.3f}")

pictures = Bernoulli(torch.rand(6)).sample((32,))
encoder, decoder = nn.Linear(6, 4), nn.Linear(2, 6)
optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=0.05)
for _ in range(8):
    mean, log_scale = encoder(pictures).chunk(2, dim=1)
    posterior = Normal(mean, log_scale.exp())
    likelihood = Independent(Bernoulli(logits=decoder(posterior.rsample())), 1)
    loss = (kl_divergence(posterior, Normal(0, 1)).sum(1) - likelihood.log_prob(pictures)).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(posterior, f"{loss.item():.3f}")
