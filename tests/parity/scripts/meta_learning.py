"""Per-sample gradients of a CNN, and MAML on sine waves."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.func import functional_call, grad, vmap

torch.manual_seed(0)
model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU(), nn.Flatten(), nn.Linear(32, 3))
pictures, labels = torch.randn(5, 1, 6, 6), torch.randint(3, (5,))
weights = {name: each.detach() for name, each in model.named_parameters()}
buffers = dict(model.named_buffers())


def loss_of_one(weights, buffers, picture, label):
    scores = functional_call(model, (weights, buffers), (picture.unsqueeze(0),))
    return F.cross_entropy(scores, label.unsqueeze(0))


per_sample = vmap(grad(loss_of_one), in_dims=(None, None, 0, 0))(weights, buffers, pictures, labels)
for name, gradients in per_sample.items():
    print(name, gradients.shape, gradients.flatten(1).norm(dim=1))
print(torch.vmap(torch.dot, in_dims=(1, None), out_dims=-1)(torch.eye(2), torch.tensor([3.0, 4.0])))

net = nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 1))
optimizer = torch.optim.Adam(net.parameters(), lr=0.01)


def error(weights, x, y):
    return F.mse_loss(functional_call(net, weights, x), y)


def after_adapting(x, y):
    weights = dict(net.named_parameters())
    slopes = grad(error)(weights, x[:5], y[:5])
    return error({name: weights[name] - 0.05 * slopes[name] for name in weights}, x[5:], y[5:])


for step in range(10):
    x = 6 * torch.rand(4, 10, 1) - 3
    y = (1 + torch.rand(4, 1, 1)) * torch.sin(x + torch.rand(4, 1, 1))
    loss = vmap(after_adapting)(x, y).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(step, f"{loss.item():.4f} {net[0].weight.grad.norm().item():.4f}")
