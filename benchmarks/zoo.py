"""Write twenty networks of different families, with random weights: `python zoo.py OUT [NAME ...]`.

They show whether a lead on the five models carries over. The first feed of each is a batch of 1, and the second of 8.
"""

import functools
import itertools
import sys
from pathlib import Path

import export
import paddle
from paddle import nn
from paddle.static import InputSpec
from paddle.vision import models

IMAGE = (3, 224, 224)


def dense(*widths):
    layers = (layer for pair in itertools.pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU()))
    return nn.Sequential(*layers, nn.Linear(widths[-1], 10))


def encoder(width, heads, depth):
    return nn.TransformerEncoder(nn.TransformerEncoderLayer(width, heads, 4 * width, activation="gelu"), depth)


def convolved(inputs, outputs, size=3, **options):
    return nn.Sequential(
        nn.Conv2D(inputs, outputs, size, padding=size // 2, **options), nn.BatchNorm2D(outputs), nn.Silu()
    )


class Patches(nn.Layer):
    """The front of a vision transformer."""

    def __init__(self, width):
        super().__init__()
        self.embed = nn.Conv2D(3, width, 16, 16)

    def forward(self, x):
        return self.embed(x).flatten(2).transpose([0, 2, 1])


class Mixing(nn.Layer):
    """A block of an MLP-Mixer, which multiplies along the tokens and then along the channels."""

    def __init__(self, tokens, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.across, self.along = (
            nn.Sequential(nn.Linear(size, 2 * size), nn.GELU(), nn.Linear(2 * size, size)) for size in (tokens, width)
        )

    def forward(self, x):
        x = x + self.across(self.norm(x).transpose([0, 2, 1])).transpose([0, 2, 1])
        return x + self.along(self.norm(x))


class ConvNextBlock(nn.Layer):
    def __init__(self, width):
        super().__init__()
        self.spatial = nn.Conv2D(width, width, 7, padding=3, groups=width)
        self.mix = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x):
        return x + self.mix(self.spatial(x).transpose([0, 2, 3, 1])).transpose([0, 3, 1, 2])


class UNet(nn.Layer):
    def __init__(self, inputs, width, depth):
        super().__init__()
        self.before, self.after = convolved(inputs, width), convolved(2 * width, width)
        inner = UNet(width, 2 * width, depth - 1) if depth else convolved(width, 2 * width)
        self.below = nn.Sequential(nn.MaxPool2D(2), inner, nn.Conv2DTranspose(2 * width, width, 2, 2))

    def forward(self, x):
        x = self.before(x)
        return self.after(paddle.concat([x, self.below(x)], 1))


def upscaler():
    body = (layer for _ in range(4) for layer in (nn.Conv2D(24, 24, 3, padding=1), nn.PReLU(24)))
    return nn.Sequential(nn.Conv2D(3, 24, 5, padding=2), *body, nn.Conv2D(24, 27, 3, padding=1), nn.PixelShuffle(3))


def dilated_speech():
    body = (layer for step in (1, 2, 4, 8) for layer in (nn.Conv1D(96, 96, 3, padding=step, dilation=step), nn.Tanh()))
    return nn.Sequential(nn.Conv1D(40, 96, 5), *body)


NETWORKS = {
    **{
        name: (getattr(models, name), IMAGE)
        for name in ("alexnet", "densenet121", "mobilenet_v1", "mobilenet_v2", "mobilenet_v3_small", "resnet18")
    },
    **{name: (getattr(models, name), IMAGE) for name in ("resnext50_32x4d", "shufflenet_v2_x1_0", "squeezenet1_1")},
    "inception_v3": (models.inception_v3, (3, 299, 299)),
    "lenet": (models.LeNet, (1, 28, 28)),
    "small_mlp": (functools.partial(dense, 784, 300, 100), (784,)),
    "ragged_encoder": (functools.partial(encoder, 100, 5, 3), (50, 100)),
    "wide_encoder": (functools.partial(encoder, 768, 12, 2), (128, 768)),
    "vit_tiny": (lambda: nn.Sequential(Patches(192), encoder(192, 3, 6)), IMAGE),
    "mixer": (lambda: nn.Sequential(Patches(256), *(Mixing(196, 256) for _ in range(4))), IMAGE),
    "convnext": (lambda: nn.Sequential(nn.Conv2D(3, 96, 4, 4), *(ConvNextBlock(96) for _ in range(3))), IMAGE),
    "unet": (functools.partial(UNet, 3, 16, 2), (3, 128, 128)),
    "upscaler": (upscaler, (3, 120, 160)),
    "dilated_speech": (dilated_speech, (40, 500)),
}


def network(make, shape, folder):
    export.save(export.with_fitted_statistics(make, shape), [InputSpec([None, *shape], name="x")], folder)
    export.record(folder, [[export.normal(batch, *shape)] for batch in (1, 8)], atol=2e-3)


if __name__ == "__main__":
    workloads = {f"zoo/{name}": functools.partial(network, *entry) for name, entry in NETWORKS.items()}
    export.export(workloads, Path(sys.argv[1]), sys.argv[2:])
