"""Writes programs in Paddle's legacy format. The default is the model of `paddle_files`."""

import numpy as np
from paddle_files import WEIGHTS, weights_file
from piragua.frontend.formats.paddle.legacy.description import ATTRIBUTE_FIELDS, TENSOR
from piragua.frontend.formats.paddle.schema import DTYPES, message_classes

TYPE_NUMBERS = {name: number for number, name in DTYPES.items()}
_FIELDS = {bool: "flag", int: "int32", float: "float32", str: "text"}


def variable(name, shape=(), dtype="float32", kind=TENSOR, persistable=False):
    tensor = {"element_type": TYPE_NUMBERS[dtype], "dims": shape}
    return {"name": name.encode(), "type": {"kind": kind, "dense": {"tensor": tensor}}, "persistable": persistable}


def _attribute(name, value):
    field = (
        "block"
        if name == "sub_block"
        else _FIELDS[type(value[0])] + "s"
        if type(value) is list
        else _FIELDS[type(value)]
    )
    return {
        "name": name.encode(),
        "kind": ATTRIBUTE_FIELDS.index(field),
        field: value.encode() if field == "text" else value,
    }


def _slots(slots):
    return [
        {"name": name.encode(), "variables": [each.encode() for each in names.split(",")]}
        for name, names in slots.items()
    ]


def op(kind, inputs, outputs, **attributes):
    """A slot is given as names with commas between them. Text in place of all slots is `X`, or `Out`."""
    return {
        "type": kind.encode(),
        "inputs": _slots({"X": inputs} if isinstance(inputs, str) else inputs),
        "outputs": _slots({"Out": outputs} if isinstance(outputs, str) else outputs),
        "attributes": [_attribute(*entry) for entry in attributes.items()],
    }


def program(feeds, ops, fetches=("out",), variables=(), blocks=(), version=2_006_002):
    """`feeds` are variables, and each of `blocks` is a list of ops."""
    heads = [op("feed", "feed", each["name"].decode(), col=number) for number, each in enumerate(feeds)]
    tails = [op("fetch", name, "fetch", col=number) for number, name in enumerate(fetches)]
    outermost = {"variables": [*feeds, *variables], "ops": [*reversed(heads), *ops, *tails]}
    message = message_classes()["Program"](
        blocks=[outermost, *({"ops": ops} for ops in blocks)], version={"number": version}
    )
    return message.SerializeToString()


def pooling(more_ops=(), weights=WEIGHTS):
    first, second = weights
    ops = [
        op("pool2d", "x", "pooled", ksize=[2, 2], strides=[2, 2], pooling_type="avg", op_role=0),
        op("elementwise_mul", {"X": "pooled", "Y": second}, "scaled", axis=-1),
        op("elementwise_add", {"X": "scaled", "Y": first}, "out", axis=-1),
        *more_ops,
    ]
    stored = [variable(name, array.shape, persistable=True) for name, array in weights.items()]
    return program([variable("x", [-1, 1, 4, 4])], ops, variables=stored)


def write_legacy(folder, name="inference.pdmodel", weights_name="inference.pdiparams", **changes):
    """With no name for the weights, each has a file of its own."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(pooling(**changes))
    files = {weights_name: WEIGHTS} if weights_name else {key: {key: array} for key, array in WEIGHTS.items()}
    for file, weights in files.items():
        (folder / file).write_bytes(weights_file(weights))
    return folder / name


def feeds_like(**arrays):
    return [variable(name, np.shape(array), np.asarray(array).dtype.name) for name, array in arrays.items()]
