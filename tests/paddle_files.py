"""Writes a small model as Paddle would: an average pool, times `w_10`, plus `w_2`."""

import json
import struct

import numpy as np

WEIGHTS = {"w_2": np.float32([1, 2]), "w_10": np.float32([[10], [20]])}
TYPE_CODES = {"bool": 0, "float32": 5}
X = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4)
EXPECTED = np.float32([[[[26, 47], [211, 252]]]])


def tensor(shape, element="f32"):
    return {"#": "0.t_dtensor", "D": [{"#": f"0.t_{element}"}, list(shape), "NCHW", [], 0]}


def op(kind, operands, result, **attributes):
    """Every result is declared as a wrong type, as some are in real files."""
    return {
        "#": f"1.{kind}",
        "I": [{"%": operand} for operand in operands],
        "O": [{"%": result, "TT": tensor([7, -4], "i32")}],
        "A": [{"N": name, "AT": {"#": kind, "D": value}} for name, (kind, value) in attributes.items()],
    }


def document(version=4, more_ops=()):
    pair = ("0.a_array", [{"#": "0.a_i32" if version == 1 else "0.a_i64", "D": 2}] * 2)
    ops = [
        *(parameter(name, number, array.shape) for number, (name, array) in enumerate(WEIGHTS.items(), 1)),
        op("data", [], 3, name=("0.a_str", "x"), shape=("1.a_intarray", [-1, 1, 4, 4]), dtype=("1.a_dtype", "float32")),
        op("full_int_array", [], 4, value=pair, dtype=("1.a_dtype", "int64"), place=("1.a_place", [1, 0, ""])),
        op("pool2d", [3, 4], 5, strides=pair, pooling_type=("0.a_str", "avg"), debug=("9.a_strange", 0)),
        op("multiply", [5, 2], 6),
        op("add", [6, 1], 7),
        *more_ops,
        fetch(7, "fetch_name_0"),
    ]
    return document_of(ops, version)


def region(ops, arguments=()):
    return {"blocks": [{"#": "block_0", "args": [{"#": number} for number in arguments], "ops": ops}]}


def document_of(ops, version=4):
    return {"base_code": {"magic": "pir", "version": version}, "program": {"regions": [region(ops)]}}


def parameter(name, result, shape, element="f32"):
    return {"#": "p", "A": [0, 1, 1, name], "O": {"%": result, "TT": tensor(shape, element)}, "OA": [1, 0, 1]}


def fetch(operand, name="out"):
    return op("fetch", [operand], 10**6, name=("0.a_str", name), col=("0.a_i32", 0))


def weights_file(weights=WEIGHTS):
    records = []
    for name in sorted(weights):
        description = bytes(
            [8, TYPE_CODES[weights[name].dtype.name], *(byte for size in weights[name].shape for byte in (16, size))]
        )
        records += [struct.pack("<IQII", 0, 0, 0, len(description)), description, weights[name].tobytes()]
    return b"".join(records)


def write_model(folder, **changes):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "inference.json").write_text(json.dumps(document(**changes)))
    (folder / "inference.pdiparams").write_bytes(weights_file())
    return folder / "inference.json"
