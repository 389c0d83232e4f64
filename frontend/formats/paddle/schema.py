"""The protobuf messages in Paddle's files: as many of their fields as inference reads.

Text is declared as bytes, since a file may hold notes that are not UTF-8, and enumerations as plain integers, so that a
number we do not know can be named in an error.
"""

from __future__ import annotations

import functools
from typing import Any

from ....ir.errors import FormatError, UnsupportedError
from ....ir.forking import no_fork

# The number and the type of each field, by message. A star marks a repeated field.
_MESSAGES = {
    "Program": {"blocks": (1, "Block*"), "version": (4, "Version")},
    "Version": {"number": (1, "int64")},
    "Block": {"index": (1, "int32"), "parent": (2, "int32"), "variables": (3, "Variable*"), "ops": (4, "Op*")},
    "Variable": {"name": (1, "bytes"), "type": (2, "Type"), "persistable": (3, "bool")},
    "Type": {"kind": (1, "int32"), "dense": (3, "Dense")},
    "Dense": {"tensor": (1, "Tensor")},
    "Tensor": {"element_type": (1, "int32"), "dims": (2, "int64*")},
    "Op": {"inputs": (1, "Slot*"), "outputs": (2, "Slot*"), "type": (3, "bytes"), "attributes": (4, "Attribute*")},
    "Slot": {"name": (1, "bytes"), "variables": (2, "bytes*")},
    "Attribute": {
        "name": (1, "bytes"),
        "kind": (2, "int32"),
        "int32": (3, "int32"),
        "float32": (4, "float"),
        "text": (5, "bytes"),
        "int32s": (6, "int32*"),
        "float32s": (7, "float*"),
        "texts": (8, "bytes*"),
        "flag": (10, "bool"),
        "flags": (11, "bool*"),
        "block": (12, "int32"),
        "int64": (13, "int64"),
        "blocks": (14, "int32*"),
        "int64s": (15, "int64*"),
        "float64s": (16, "double*"),
        "variable": (17, "bytes"),
        "variables": (18, "bytes*"),
        "float64": (19, "double"),
        "scalar": (20, "Scalar"),
        "scalars": (21, "Scalar*"),
    },
    "Scalar": {
        "kind": (1, "int32"),
        "flag": (2, "bool"),
        "int64": (3, "int64"),
        "float64": (4, "double"),
    },
}
DTYPES = dict(enumerate(["bool", "int16", "int32", "int64", "float16", "float32", "float64"]))
DTYPES |= {20: "uint8", 21: "int8", 22: "bfloat16", 23: "complex64", 24: "complex128"}
DTYPES |= {36: "uint16", 37: "uint32", 38: "uint64"}


@functools.cache
def message_classes() -> dict[str, Any]:
    with no_fork:
        from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file, codes = descriptor_pb2.FileDescriptorProto(name="paddle.proto"), descriptor_pb2.FieldDescriptorProto
    for message, fields in _MESSAGES.items():
        declared = file.message_type.add(name=message).field
        for name, (number, spelling) in fields.items():
            kind = spelling.removesuffix("*")
            type = {"type_name": f".{kind}"} if kind in _MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            label = codes.LABEL_OPTIONAL if kind == spelling else codes.LABEL_REPEATED
            declared.add(name=name, number=number, label=label, **type)
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


def parse(message: str, content: bytes, complaint: str) -> Any:
    with no_fork:
        from google.protobuf.message import DecodeError

    try:
        return message_classes()[message].FromString(content)
    except DecodeError:
        raise FormatError(complaint) from None


def dtype_named(number: int, subject: str) -> str:
    if number not in DTYPES:
        raise UnsupportedError(f"{subject} has element type number {number}, which is not supported")
    return DTYPES[number]
