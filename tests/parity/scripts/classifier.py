"""A dataset class, loaders, a validation split, dropout, a schedule, and a checkpoint."""

import copy

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.optim.lr_scheduler import StepLR
from torch.utils.data import DataLoader, Dataset, random_split

torch.manual_seed(123)
torch.cuda.manual_seed_all(123)
torch.backends.cudnn.deterministic = True
accelerated = torch.accelerator.is_available()
device = torch.accelerator.current_accelerator().type if accelerated else "cpu"


class Blobs(Dataset):
    def __init__(self, count):
        self.labels = np.arange(count) % 3
        noise = np.random.default_rng(0).normal(size=(count, 4))
        self.features = (noise + 2 * np.eye(4)[self.labels]).astype(np.float32)

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return torch.from_numpy(self.features[index]), self.labels[index]


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(4, 16, bias=False), nn.BatchNorm1d(16), nn.ReLU(inplace=True), nn.Dropout(0.2)
        )
        self.head = nn.Linear(in_features=16, out_features=3)

    def forward(self, x):
        return self.head(self.layers(x))


def run_epoch(model, optimizer):
    model.train()
    total = 0.0
    for features, labels in train_loader:
        loss = F.cross_entropy(model(features.to(device)), labels.to(device))
        optimizer.zero_grad(set_to_none=True)
        loss.backward()
        optimizer.step()
        total += loss.item() * features.size(0)
    model.eval()
    correct = 0
    with torch.no_grad():
        for features, labels in test_loader:
            _, predicted = torch.max(model(features).data, 1)
            correct += predicted.eq(labels.view_as(predicted)).sum()
    print(f"loss {total / len(train_loader.dataset):>7f}", correct, correct / len(test_set))


train_set, test_set = random_split(Blobs(120), [0.8, 0.2])
train_loader = DataLoader(dataset=train_set, batch_size=16, shuffle=True, drop_last=True)
test_loader = DataLoader(test_set, batch_size=10)
print(len(train_loader), train_set[0], next(iter(test_loader))[1])
model = torch.compile(Network().to(device), disable=True)
print(model)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.02, weight_decay=0.1)
scheduler = StepLR(optimizer, step_size=2, gamma=0.5)
for _ in range(4):
    run_epoch(model, optimizer)
    scheduler.step()
    print(scheduler.get_last_lr())

best = copy.deepcopy(model.state_dict())
torch.save({"epoch": 4, "model": best, "optimizer": optimizer.state_dict()}, "checkpoint.pth")
checkpoint = torch.load("checkpoint.pth", map_location=torch.device("cpu"), weights_only=True)
model = Network()
optimizer = torch.optim.AdamW(model.parameters())
print(model.load_state_dict(checkpoint["model"]), checkpoint["epoch"])
optimizer.load_state_dict(checkpoint["optimizer"])
for name, tensor in model.state_dict().items():
    print(name, "\t", tensor.size())
print(optimizer.state_dict()["param_groups"], optimizer.state_dict()["state"][4])
run_epoch(model, optimizer)
print(nn.Softmax(dim=1)(model(torch.ones(1, 4))), F.one_hot(torch.tensor([2, 0]), num_classes=3))
