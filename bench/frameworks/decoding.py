# mypy: disable-error-code="import-not-found"
"""Decodes with a BF16 transformer of 16 layers: one CUDA graph a token, for 8 texts at once."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor, nn

import steps
import torch_steps
from transformer import HEADS, Transformer


class Decoder:
    """Its tensors never move, as a graph needs. At the end of the context it begins again."""

    def __init__(self, batch: int, layers: int, width: int, context: int, vocabulary: int) -> None:
        self.model = Transformer(layers, width, context, vocabulary).bfloat16()
        self.cache = torch.randn(
            layers, 2, batch, HEADS, context, width // HEADS, dtype=torch.bfloat16
        )
        self.places = torch.arange(context)
        self.place = torch.tensor([context // 2])  # The random cache stands for a prompt.
        self.tokens = torch.randint(vocabulary, (batch, 1))
        self.confidence = torch.zeros(())

    def attend(
        self, cache: Tensor, seen: Tensor, query: Tensor, key: Tensor, value: Tensor
    ) -> Tensor:
        keys = cache[0].index_copy_(2, self.place, key)
        values = cache[1].index_copy_(2, self.place, value)
        return nn.functional.scaled_dot_product_attention(query, keys, values, attn_mask=seen)

    def advance(self) -> None:
        seen = (self.places <= self.place).view(1, 1, 1, -1)
        x = self.model.words(self.tokens) + self.model.places.index_select(0, self.place)
        for layer, cache in zip(self.model.layers, self.cache):
            x = layer(x, functools.partial(self.attend, cache, seen))
        best, tokens = self.model.score(x).float().log_softmax(-1).max(-1)
        self.tokens.copy_(tokens)
        self.confidence.copy_(best.mean())
        self.place.add_(1).remainder_(len(self.places))


def capture(work: Callable[[], None]) -> Callable[[], None]:
    # Libraries set themselves up at their first call on a stream, which a capture would refuse.
    stream = torch.cuda.Stream()  # type: ignore[no-untyped-call, unused-ignore]
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(steps.WARM_UP_STEPS):
            work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        work()
    replay: Callable[[], None] = graph.replay
    return replay


def main() -> None:
    options = steps.parse_options(__doc__, varying="keep cuDNN's attention, whose bits vary")
    torch.backends.cuda.enable_cudnn_sdp(options.varying)
    torch.set_grad_enabled(False)
    # Only gradients need the deterministic algorithms, which would fill the cache by sorting.
    with torch_steps.prepare(options, deterministic=False):
        decoder = Decoder(2, 2, 64, 8, 32) if options.cpu else Decoder(8, 16, 2048, 1024, 32768)
    advance = decoder.advance if options.cpu else capture(decoder.advance)

    def step() -> float:
        advance()
        return float(decoder.confidence.item())

    torch_steps.run(options, step, [decoder.tokens, decoder.cache])


if __name__ == "__main__":
    main()
