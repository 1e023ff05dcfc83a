"""A PyTorch script for `rk run`: a few training steps, with the loss printed to the last bit."""

import torch  # type: ignore[import-not-found]


def main() -> None:
    torch.manual_seed(1)
    model = torch.nn.Sequential(
        torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 1)
    ).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    inputs = torch.randn(128, 256, device="cuda")
    for _ in range(5):
        optimizer.zero_grad()
        loss = (model(inputs) - inputs[:, :1]).square().mean()
        loss.backward()
        optimizer.step()
        print(loss.item().hex())


main()
