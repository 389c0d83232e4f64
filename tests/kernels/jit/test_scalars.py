"""Both back ends know every scalar function."""

import typing

import numpy as np
import pytest
from piragua.ir.dialects.scalars import ScalarFunction
from piragua.ir.errors import CompilerError
from piragua.kernels.jit.cpu.codegen.scalars import SCALARS
from piragua.kernels.jit.cuda.codegen.scalars import call

FUNCTIONS = {name for names in typing.get_args(ScalarFunction) for name in typing.get_args(names)} - {"cast"}


def cuda_spells(function, dtype):
    try:
        return bool(call(function, np.dtype(dtype), "abc"))
    except CompilerError:
        return False


@pytest.mark.parametrize("function", sorted(FUNCTIONS))
def test_each_function_has_a_spelling(function):
    assert function in SCALARS
    assert cuda_spells(function, "float32") or cuda_spells(function, "int64") or cuda_spells(function, "bool")
