"""Vouches for a training step before each checkpoint, and samples the others:

    rk run --sample 1% -- python train.py
"""

import io
import sys

import redundancy

try:
    import torch  # type: ignore[import-not-found]
except ImportError:
    print("this example needs PyTorch")
    sys.exit(77)
if not torch.cuda.is_available():
    print("this example needs a GPU")
    sys.exit(77)

redundancy.on_event(lambda event: print(f"{event.verdict}: {event.kernel} on {event.gpu}"))

model = torch.nn.Sequential(torch.nn.Linear(256, 1024), torch.nn.GELU(), torch.nn.Linear(1024, 256))
model.cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
batch = torch.randn(512, 256, device="cuda")


def step() -> None:
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(batch), batch).backward()
    optimizer.step()


for epoch in range(3):
    for _ in range(49):
        step()
    with redundancy.vouch() as block:  # It raises unless all of this step is checked and right.
        step()
    torch.save(model.state_dict(), io.BytesIO())
    print(f"checkpoint {epoch}, after {block.counts.checked} checked launches")
