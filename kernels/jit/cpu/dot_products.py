"""The instructions that multiply a few neighbouring integers by as many others, and sum them in one int32 lane.

What one lane holds of an operand is a bundle, whose type is a NumPy dtype with a shape.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from .processor import Processor

_UNSIGNED, _SIGNED, _PAIR = np.dtype(("u1", 4)), np.dtype(("i1", 4)), np.dtype(("i2", 2))

# `whole`: one instruction multiplies, sums, and adds to the total.
# `pairs`: bytes are widened to 16 bits, and the addition is a second instruction.
# `saturating`: bytes are first summed in pairs in 16 bits, which is exact only for small weights.
# `shifted`: the instruction takes only signed bytes, so 128 is taken off the unsigned ones, and made up for.
Method = Literal["whole", "pairs", "saturating", "shifted"]


class DotProduct(NamedTuple):
    feature: str  # that a processor needs for it
    lanes: int
    first: np.dtype
    second: np.dtype
    method: Method
    intrinsics: tuple[str, ...]

    @property
    def length(self) -> int:
        return self.first.shape[0]

    @property
    def spare_registers(self) -> int:
        """Those that a step needs besides its operands and totals."""
        return {"whole": 0, "pairs": 2, "saturating": 2, "shifted": 2}[self.method]

    def bundle_for(self, element: np.dtype) -> np.dtype:
        """The one of its operands that is to hold elements of this type."""
        return self.second if self.second.base == element else self.first


# The best come first.
_X86 = [
    DotProduct("avx512vnni", 16, _UNSIGNED, _SIGNED, "whole", ("x86.avx512.vpdpbusd.512",)),
    DotProduct("avxvnni", 8, _UNSIGNED, _SIGNED, "whole", ("x86.avx512.vpdpbusd.256",)),
    DotProduct(
        "avx512bw", 16, _UNSIGNED, _SIGNED, "saturating", ("x86.avx512.pmaddubs.w.512", "x86.avx512.pmaddw.d.512")
    ),
    DotProduct("avx2", 8, _UNSIGNED, _SIGNED, "saturating", ("x86.avx2.pmadd.ub.sw", "x86.avx2.pmadd.wd")),
    DotProduct("avx512bw", 16, _PAIR, _PAIR, "pairs", ("x86.avx512.pmaddw.d.512",)),
    DotProduct("avx2", 8, _PAIR, _PAIR, "pairs", ("x86.avx2.pmadd.wd",)),
    DotProduct("", 4, _PAIR, _PAIR, "pairs", ("x86.sse2.pmadd.wd",)),
]
_ARM = [
    DotProduct("i8mm", 4, _UNSIGNED, _SIGNED, "whole", ("aarch64.neon.usdot.v4i32.v16i8",)),
    DotProduct("dotprod", 4, _UNSIGNED, _SIGNED, "shifted", ("aarch64.neon.sdot.v4i32.v16i8",)),
    DotProduct("dotprod", 4, _SIGNED, _SIGNED, "whole", ("aarch64.neon.sdot.v4i32.v16i8",)),
    DotProduct("dotprod", 4, _UNSIGNED, _UNSIGNED, "whole", ("aarch64.neon.udot.v4i32.v16i8",)),
]


def dot_product_of(first: np.dtype, second: np.dtype, processor: Processor, *, is_small: bool) -> DotProduct | None:
    """The best way for integers of these two types, in either order, or None if the processor has none.

    `is_small` says that the signed operand lies within ±64, so that a sum of two products fits 16 bits.
    """
    features = ["+", *processor.features.split(",")]
    for dot in _X86 if processor.is_x86 else _ARM:
        is_present = f"+{dot.feature}" in features and 4 * dot.lanes <= processor.vector_bytes
        takes_them = dot.method == "pairs" or {first, second} == {dot.first.base, dot.second.base}
        if is_present and takes_them and (is_small or dot.method != "saturating"):
            return dot
    return None
