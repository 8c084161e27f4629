"""A line is fitted three times, with less written by hand each time."""

import numpy as np
import torch
from torch import nn, optim

torch.manual_seed(42)
inputs = torch.normal(0, 1, (40, 2))
targets = (inputs @ torch.tensor([2, -3.4]) + 4.2).reshape(-1, 1)
targets += torch.normal(0, 0.01, targets.shape)

w = torch.normal(0, 0.01, size=(2, 1), requires_grad=True)
b = torch.zeros(1, requires_grad=True)
for epoch in range(3):
    for rows in torch.randperm(len(inputs)).split(10):
        loss = (inputs[rows].mm(w) + b - targets[rows]) ** 2 / 2
        loss.sum().backward()
        with torch.no_grad():
            for parameter in (w, b):
                parameter -= 0.03 * parameter.grad
                parameter.grad.zero_()
    print(f"epoch {epoch + 1}, loss {float(loss.detach().mean()):f}")
print(w, b)

slope = torch.tensor([1.0], requires_grad=True)
for x, y in zip([1.0, 2.0, 3.0] * 2, [2.0, 4.0, 6.0] * 2):
    loss = (x * slope - y) ** 2
    loss.backward()
    print("grad:", x, y, slope.grad.data[0])
    slope.data = slope.data - 0.01 * slope.grad.data
    slope.grad.data.zero_()


class Line(nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = nn.Parameter(torch.randn(2, 1, dtype=torch.float), requires_grad=True)
        self.bias = nn.Parameter(torch.randn(1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x @ self.weights + self.bias


model = Line()
print(list(model.parameters()), model.state_dict(), type(model.bias))
optimizer = optim.SGD(params=model.parameters(), lr=0.1, momentum=0.5)
print(optimizer)
for epoch in range(30):
    loss = nn.L1Loss()(model(inputs), targets)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if epoch % 10 == 0:
        print(f"Epoch: {epoch} | Loss: {loss:.4f}", loss)
print(np.round(model.weights.detach().numpy().T, 3), model(torch.Tensor([[4.0, 1.0]])).data[0][0])
