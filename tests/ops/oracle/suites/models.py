"""Small models, written and exported as their users would."""

import math

import paddle
import paddle.nn.functional as functional
from declaration import floats, integers, model
from paddle import nn


@model(floats(-2, -5, 8), floats(-2, -7, 8))
class CausalDecoderLayer(nn.Layer):
    def __init__(self):
        super().__init__()
        self.layer = nn.TransformerDecoderLayer(8, 2, 16, activation="gelu", normalize_before=True)

    def forward(self, x, memory):
        length = x.shape[1]
        return self.layer(x, memory, paddle.triu(paddle.full([length, length], -math.inf), 1))


def rotated(x):
    angles = paddle.outer(paddle.arange(x.shape[1], dtype="float32"), 0.01 ** paddle.arange(2, dtype="float32"))
    angles = paddle.concat([angles, angles], -1)[None, :, None]
    return x * angles.cos() + paddle.concat([-x[..., 2:], x[..., :2]], -1) * angles.sin()


@model(integers(-2, -5))
class RotaryGroupedAttention(nn.Layer):
    def __init__(self):
        super().__init__()
        self.words, self.heads = nn.Embedding(10, 16), nn.Linear(16, 32)

    def forward(self, ids):
        batch, length = ids.shape
        x = self.words(ids)
        x = x * paddle.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
        query, key, value = paddle.split(self.heads(x).reshape([batch, length, 8, 4]), [4, 2, 2], 2)
        scores = paddle.einsum("bqhd,bkhd->bhqk", rotated(query), rotated(key).repeat_interleave(2, 2))
        scores = scores.masked_fill(~paddle.tril(paddle.ones([length, length], "bool")), paddle.finfo(x.dtype).min)
        mixed = functional.softmax(scores) @ value.repeat_interleave(2, 2).transpose([0, 2, 1, 3])
        return paddle.topk(paddle.matmul(mixed[:, :, -1].flatten(1), self.words.weight, transpose_y=True), 3)


@model(floats(-1, 3, -13, -18))
class PyramidHead(nn.Layer):
    def __init__(self):
        super().__init__()
        self.fine, self.coarse, self.head = nn.Conv2D(3, 4, 3, 2, 1), nn.Conv2D(4, 4, 3, 2, 1), nn.Conv2D(4, 2, 1)

    def forward(self, x):
        fine = functional.silu(self.fine(x))
        coarse = self.coarse(fine)
        points = []
        for level in (fine + functional.interpolate(coarse, paddle.shape(fine)[2:]), coarse):
            _, _, height, width = level.shape
            rows, columns = paddle.meshgrid(
                paddle.arange(height).astype("float32") + 0.5, paddle.arange(width, dtype="float32") + 0.5
            )
            points.append(self.head(level).flatten(2).exp() + paddle.stack([columns, rows]).reshape([2, -1]))
        return paddle.concat(points, 2)


@model(integers(-2, -5), integers(-2, low=2, high=6))
class RecurrentTagger(nn.Layer):
    def __init__(self):
        super().__init__()
        self.words, self.tags = nn.Embedding(10, 6, padding_idx=0), nn.Linear(8, 3)
        self.lstm = nn.LSTM(6, 4, 2, direction="bidirect")

    def forward(self, ids, lengths):
        scores = functional.log_softmax(self.tags(self.lstm(self.words(ids), sequence_length=lengths)[0]))
        return scores, scores.argmax(-1) * functional.sequence_mask(lengths, ids.shape[1])


@model(floats(-3, -6, low=-7e4, high=7e4))
class HalfCasts(nn.Layer):
    def forward(self, x):
        half = x.astype("float16")
        return half, (half.astype("float32") / 3).astype("float16").T, x.astype("bfloat16").astype("float32")
