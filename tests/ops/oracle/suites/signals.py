"""Complex numbers, Fourier transforms and frames."""

import paddle
from declaration import case, complexes, floats, given, integers, model
from paddle import _C_ops as op
from paddle import fft

NORMS = ("backward", "forward", "ortho")


@case(complexes(-2, 3), floats(-2, 3), given([0, -1, 2], "float64"))
def complex_parts(z, x, row):
    return [
        *(paddle.real(z), paddle.imag(z), paddle.conj(z), op.conj(x), paddle.angle(z), paddle.angle(x)),
        *(paddle.as_real(z), paddle.as_complex(x[:, 1:]), paddle.as_real(z.T), paddle.complex(x, x[:1] * 2)),
        *(paddle.complex(row, row + 1), paddle.angle(row), paddle.polar(paddle.abs(x), x)),
    ]


@case(complexes(-3, 3), complexes(3, 3, dtype="complex128"))
def complex_arithmetic(z, wide):
    w = wide.astype("complex64")
    return [
        *((z + w) * z / w - 1, z * 2j, z @ w, paddle.matmul(z, w, transpose_y=True), paddle.dot(z[0], w[0])),
        *(paddle.abs(wide), paddle.exp(z), paddle.log(z), paddle.tanh(z), paddle.sum(z, 0), paddle.mean(wide)),
        *(z.astype("float32"), paddle.concat([z, w]), paddle.zeros_like(z), paddle.cumsum(z, 1), paddle.kron(z, w)),
    ]


@model(complexes(-2, 3))
class ComplexWeights(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.register_buffer("narrow", paddle.to_tensor([1 + 2j, -1j, 3], "complex64"))
        self.register_buffer("wide", paddle.to_tensor([0.1 + 2j, -1j, 3], "complex128"))

    def forward(self, z):
        return z * self.narrow, z.astype("complex128") * self.wide


@case(complexes(-2, 3, -6), complexes(5, dtype="complex128"))
def complex_transforms(z, wide):
    return [
        *(transform(z, norm=norm) for transform in (fft.fft, fft.ifft) for norm in NORMS),
        *(fft.fft(wide, 8), fft.fft2(z), fft.ifftn(z, axes=[2, 0]), fft.fftshift(wide)),
    ]


@case(floats(-2, 3, -6), floats(5, dtype="float64"))
def transforms_of_real_numbers(x, wide):
    return [
        *(transform(x, norm=norm) for transform in (fft.rfft, fft.ihfft, fft.fft) for norm in NORMS),
        *(fft.rfft(wide), fft.ifft(wide), fft.rfftn(x, axes=[2, 1]), fft.ihfft2(x), fft.fftn(x)),
    ]


@case(complexes(-2, 3, -4), complexes(5, dtype="complex128"))
def transforms_to_real_numbers(z, wide):
    return [
        *(transform(z, norm=norm) for transform in (fft.irfft, fft.hfft) for norm in NORMS),
        *(fft.irfft(wide, 9), fft.irfft(wide, 4), fft.irfftn(z, axes=[2, 1]), fft.hfft2(z)),
    ]


@case(floats(-2, -11), integers(-9, 2))
def frames(x, whole):
    return [op.frame(x, 4, 3, -1), op.frame(whole, 3, 2, 0), op.frame(x[0], 4, 2, 0), op.frame(x[0], 4, 2, -1)]


@case(floats(-2, 5, -3), integers(-4, 3))
def overlap_add(x, whole):
    return [
        *(op.overlap_add(x, hop, -1) for hop in (1, 2, 5)),
        *(op.overlap_add(x, 2, 0), op.overlap_add(whole, 2, 0), op.overlap_add(whole, 2, -1)),
    ]


@model(floats(-2, 40))
class ShortTimeTransforms(paddle.nn.Layer):
    def forward(self, x):
        return paddle.signal.stft(x, 8, 2), paddle.signal.stft(x, 8, normalized=True, onesided=False)
