"""XOR with one hidden layer, and a perceptron that cannot learn it."""

import torch
import torch.nn as nn

torch.manual_seed(777)
X = torch.FloatTensor([[0, 0], [0, 1], [1, 0], [1, 1]]).to("cpu")
Y = torch.FloatTensor([[0], [1], [1], [0]]).to("cpu")


def initialise(module):
    if isinstance(module, nn.Linear):
        nn.init.xavier_uniform_(module.weight)
        module.bias.data.fill_(0.01)


for layers in ([nn.Linear(2, 1)], [nn.Linear(2, 4, bias=True), nn.Tanh(), nn.Linear(4, 1)]):
    model = nn.Sequential(*layers, nn.Sigmoid()).apply(initialise)
    print(model, sum(p.numel() for p in model.parameters() if p.requires_grad))
    criterion = torch.nn.BCELoss()
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    for step in range(301):
        optimizer.zero_grad()
        cost = criterion(model(X), Y)
        cost.backward()
        optimizer.step()
        if step % 100 == 0:
            print(step, cost)

for name, parameter in model.named_parameters():
    print(name, parameter.size(), parameter.data)

with torch.no_grad():
    predicted = (model(X) > 0.5).float()
    print(model(X), predicted.cpu().numpy(), (predicted == Y).float().mean().item())
print(model(X), model[0].weight, criterion)
