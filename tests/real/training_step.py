"""One epoch on the CPU, fed by forked DataLoader workers."""

import torch
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)
torch.set_num_threads(1)
data = TensorDataset(torch.randn(64, 1, 8, 8), torch.randint(4, (64,)))
model = torch.nn.Sequential(torch.nn.Conv2d(1, 4, 3), torch.nn.Flatten(), torch.nn.Linear(144, 4))
optimiser = torch.optim.Adam(model.parameters())
for images, labels in DataLoader(data, batch_size=16, num_workers=2):
    loss = torch.nn.functional.cross_entropy(model(images), labels)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    print(loss.item())
