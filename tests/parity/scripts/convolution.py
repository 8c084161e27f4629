"""A small convolutional network tells horizontal bars from vertical ones."""

import torch
import torch.nn as nn
import torch.nn.functional as F
import torch.optim as optim
import torch.utils.data as Data

torch.manual_seed(1)
images, labels = 0.3 * torch.randn(48, 1, 12, 12), torch.arange(48) % 2
for image, label in zip(images, labels):
    place = torch.randint(12, (1,)).item()
    if label == 0:
        image[0, place, :] += 1
    else:
        image[0, :, place] += 1


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 4, kernel_size=3, padding=1)
        self.norm = nn.BatchNorm2d(4)
        self.pool = nn.MaxPool2d(2, 2)
        self.conv2 = nn.Conv2d(in_channels=4, out_channels=6, kernel_size=3, stride=1)
        self.drop = nn.Dropout2d(0.1)
        self.fc = nn.Linear(6 * 2 * 2, 2)

    def forward(self, x):
        x = self.pool(F.relu(self.norm(self.conv1(x))))
        x = F.avg_pool2d(F.relu(self.drop(self.conv2(x))), 2)
        return F.log_softmax(self.fc(x.view(x.size(0), -1)), dim=1)


net = Net()
print(net, net.conv1.weight[0], net.conv1(images[:1])[0, 0, :2, :3], sep="\n")
hooks = [
    layer.register_forward_hook(lambda m, _, out: print(m.__class__.__name__, out.shape))
    for layer in net.children()
]
print(net(images[:2]))
for hook in hooks:
    hook.remove()

loader = Data.DataLoader(Data.TensorDataset(images, labels), batch_size=16, shuffle=True)
optimizer = optim.Adadelta(net.parameters(), lr=1.0)
for epoch in range(1, 5):
    for batch, (data, target) in enumerate(loader):
        net.zero_grad()
        loss = F.nll_loss(net(data), target)
        loss.backward()
        optimizer.step()
        print(f"Epoch {epoch} [{batch * len(data)}/{len(loader.dataset)}]\tLoss: {loss.item():.4f}")
net.eval()
print((net(images).argmax(1) == labels).type(torch.float).sum().item(), net.norm.running_mean)

edges = F.conv2d(torch.eye(4)[None, None], torch.tensor([[[[1.0, -1.0]]]]))
print(edges, nn.AdaptiveAvgPool2d((1, 1))(edges), nn.Flatten()(edges).shape)
print(nn.Conv1d(2, 1, 3, stride=2)(torch.ones(1, 2, 7)), net.pool(net.conv1(images))[0, 0, 0])
