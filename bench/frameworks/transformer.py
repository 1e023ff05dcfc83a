# mypy: disable-error-code="import-not-found", allow-subclassing-any
"""Trains a transformer in BF16: 4 layers of 2,048, on 8,192 tokens a step."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

import steps
import torch_steps

HEADS = 16

# From queries, keys and values, each of the shape (batch, head, token, channel).
Attention = Callable[[Tensor, Tensor, Tensor], Tensor]


def attend_causally(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)


class Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.join = nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor, attend: Attention) -> Tensor:
        batch, tokens, _ = x.shape
        query, key, value = self.project(x).view(batch, tokens, 3, HEADS, -1).unbind(2)
        heads = attend(query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2))
        x = x + self.join(heads.transpose(1, 2).flatten(2))
        return torch.add(x, self.feed(x))


class Transformer(nn.Module):
    def __init__(self, layers: int, width: int, context: int, vocabulary: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, width)
        self.places = nn.Parameter(torch.randn(context, width))
        self.layers = nn.ModuleList(Layer(width) for _ in range(layers))
        self.score = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, vocabulary))

    def forward(self, tokens: Tensor, following: Tensor) -> Tensor:
        x = self.words(tokens) + self.places
        for layer in self.layers:
            x = layer(x, attend_causally)
        return nn.functional.cross_entropy(self.score(x).flatten(0, 1), following.flatten())


def main() -> None:
    options = steps.parse_options(
        __doc__,
        compile="use torch.compile",
        small="2 layers of 256, on 1,024 tokens: for campaigns of faults",
        varying="keep PyTorch's default algorithms, whose bits vary from run to run",
    )
    size = (4, 2, 256, 256, 1024) if options.small else (8, 4, 2048, 1024, 8192)
    batch, layers, width, context, vocabulary = (2, 1, 64, 16, 32) if options.cpu else size
    with torch_steps.prepare(options, deterministic=not options.varying):
        model = Transformer(layers, width, context, vocabulary)
    if options.compile:
        model.compile()

    def make_batch() -> tuple[Tensor, Tensor]:
        text = torch.randint(vocabulary, (batch, context + 1))
        return text[:, :-1].contiguous(), text[:, 1:].contiguous()

    torch_steps.train(options, model, make_batch)


if __name__ == "__main__":
    main()
