"""What many tests need."""

import numpy as np
import piragua as pg
from piragua.executor.compile.pipeline import lower, stages
from piragua.executor.targets import target_for
from piragua.kernels.library.registry import KERNELS


def random(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def build(function, *feeds):
    """The program of `function(b, *values)`. A feed is a shape, or a shape and a dtype; they are x0, x1, ..."""
    b = pg.ir.Builder()
    specs = [feed if isinstance(feed, tuple) else (feed,) for feed in feeds]
    results = function(b, *(b.data(f"x{number}", *spec) for number, spec in enumerate(specs)))
    for number, result in enumerate(results if isinstance(results, list | tuple) else [results]):
        b.fetch(result, f"out{number + 1}" if number else "out")
    return b.program


def feed_of(*arrays):
    return {f"x{number}": array for number, array in enumerate(arrays)}


def compiled(function, *arrays, **options):
    """An executor for arrays of these ranks and types, whose first axes may have any size."""
    feeds = [([None, *array.shape[1:]][: array.ndim], array.dtype) for array in arrays]
    return pg.Executor(build(function, *feeds), **options)


def run(function, *arrays, **options):
    results = compiled(function, *arrays, **options).run(feed_of(*arrays))
    return results[0] if len(results) == 1 else results


def kernels(executor):
    return [instruction.op for instruction in executor.instructions if instruction.is_jit]


def contracted_types(executor):
    """The types of the operands and the result of each fused contraction."""
    products = (op for kernel in kernels(executor) for op in kernel.walk() if op.name == "cinn_op.contract")
    return [[value.dtype.name for value in (*op.operands, op.result)] for op in products]


def library_calls(executor):
    return [each.name for each in executor.instructions if each.op.definition in KERNELS]


def assert_matches_eager(program, feed, rtol=1e-5, atol=1e-5, executor=None):
    """Returns the fused executor."""
    executor = executor or pg.Executor(program)
    for fused, eager in zip(executor.run(feed), pg.Executor(program, use_cinn=False).run(feed), strict=True):
        np.testing.assert_allclose(fused, eager, rtol, atol, strict=True)
    return executor


def lowered(program, place="cpu", *options, **named):
    return lower(program, target_for(place), *options, **named)


def source_of(program, place):
    return target_for(place).source_of(lowered(program, place))


def stages_named(*names, place="cpu"):
    """As `piragua opt --passes` takes them."""
    return [stage for stage in stages(target_for(place)) if stage.name in names]
