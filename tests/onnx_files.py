"""ONNX models for tests: ONNX's own node tests, and ours in its text syntax.

As a script it runs every node test through the backend, and prints the counts that the manual gives.
"""

import argparse
import functools
import importlib
import pkgutil
import sys
import warnings
from collections import Counter

import numpy as np
import onnx
import piragua as pg
from onnx import numpy_helper
from piragua.adapters import onnx_backend

SLOW_TO_MAKE = ("lppool", "maxpool")  # their answers are computed element by element, as their modules are imported
# These record one draw from NumPy's generator, which no engine repeats.
RANDOM = "test_bernoulli"


@functools.cache
def node_tests(left_out=SLOW_TO_MAKE):
    package = importlib.import_module("onnx.backend.test.case.node")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if module.name.rpartition(".")[2] not in left_out:
                importlib.import_module(module.name)
    return sorted(package._NodeTestCases, key=lambda case: case.name)


def arrays_of(values):
    return [numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value for value in values]


def assert_close(actual, expected, rtol, atol):
    """As ONNX's runner compares, which allows bfloat16 two units in the last place."""
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair, rtol, atol)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    rtol = max(rtol, 2**-6) if actual.dtype.name == "bfloat16" else rtol
    np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), rtol, atol)


def run_node_test(case, **options):
    """Returns the prepared model."""
    prepared = onnx_backend.prepare(case.model, **options)
    for inputs, outputs in case.data_sets:
        assert_close(prepared.run(arrays_of(inputs)), arrays_of(outputs), case.rtol, case.atol)
    return prepared


def parsed(graph, opset=21, functions="", **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "own": 1]> g {graph} {functions}')
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(each), name) for name, each in weights.items())
    return model


def written(folder, model):
    (path := folder / "model.onnx").write_bytes(model.SerializeToString())
    return path


@functools.cache
def op_names():
    return sorted({schema.name for schema in onnx.defs.get_all_schemas()})


@functools.cache
def originals():
    """For the fuzzer: small node tests, by the op that they end in, so that each op gets an equal share."""
    by_op = {}
    for case in node_tests():
        if case.model.ByteSize() < 20_000:
            by_op.setdefault(case.model.graph.node[-1].op_type, []).append(case)
    return list(by_op.values())


def write_original(draw, folder):
    """Some inputs become weights, which may be in a file of their own, and the others may get dynamic sizes."""
    case, model = draw.choice(draw.choice(originals())), onnx.ModelProto()
    model.CopyFrom(case.model)
    for number, (declared, value) in enumerate(zip(model.graph.input, arrays_of(case.data_sets[0][0]), strict=False)):
        if isinstance(value, np.ndarray) and draw.random() < (0.7 if number else 0.1):
            model.graph.initializer.append(numpy_helper.from_array(value, declared.name))
        elif draw.random() < 0.3:
            for dim in declared.type.tensor_type.shape.dim:
                dim.dim_param = f"n{dim.dim_value}"
    if draw.random() < 0.2:
        called = model.graph.node
        names = [[each.name for each in listed] for listed in (model.graph.input, model.graph.output)]
        model.functions.append(onnx.helper.make_function("own", "f", *names, called, model.opset_import))
        model.graph.ClearField("node")
        model.graph.node.append(onnx.helper.make_node("f", *names, domain="own"))
    is_external, path = draw.random() < 0.15, folder / "model.onnx"
    onnx.save(model, path, save_as_external_data=is_external, location="model.onnx_data", size_threshold=0)
    return path


def outcome_of(case, use_cinn):
    try:
        return "pass, specialized" if run_node_test(case, use_cinn=use_cinn).is_specialized else "pass", ""
    except pg.Error as error:
        return "refused", str(error).partition("model.onnx: ")[2] or str(error)
    except AssertionError as error:
        return "another random draw" if case.name.startswith(RANDOM) else "DIFFERS", str(error)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="?", default="", help="only the tests whose names hold this")
    parser.add_argument("--no-cinn", action="store_true", help="run op by op")
    options, counts = parser.parse_args(), Counter()
    for case in node_tests(left_out=()):
        if options.names in case.name:
            outcome, reason = outcome_of(case, not options.no_cinn)
            counts[outcome] += 1
            if reason:
                print(f"{case.name}: {outcome}: {' '.join(reason.split()):.250}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    return int("DIFFERS" in counts)


if __name__ == "__main__":
    sys.exit(main())
