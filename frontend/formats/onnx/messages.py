"""Parses ONNX's protobuf messages, without the slow import of the whole `onnx` package."""

from __future__ import annotations

import functools
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from google.protobuf.message import DecodeError

from ....ir.core.limits import Limit
from ....ir.errors import FormatError, UnsupportedError
from ....ir.forking import no_fork
from ..disk import refuse_foreign

Message = Any

FILE_BYTES = Limit((1 << 31) - 1, "bytes in an ONNX file, not counting external weights")
_SCHEMA = "onnx_ml_pb2"


@functools.cache
def schema() -> ModuleType:
    """The package's generated classes. Their file needs only protobuf, and gives the same classes if it runs again."""
    with no_fork:
        if imported := sys.modules.get(f"onnx.{_SCHEMA}"):
            return imported
        package = importlib.util.find_spec("onnx")
        if package is None or package.origin is None:
            raise UnsupportedError("reading an ONNX model needs the onnx package: pip install onnx")
        spec = importlib.util.spec_from_file_location(_SCHEMA, Path(package.origin).with_name(f"{_SCHEMA}.py"))
        assert spec is not None and spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module


def parse_model(path: Path) -> Message:
    FILE_BYTES.check(path.stat().st_size)
    content = path.read_bytes()
    refuse_foreign(content)
    if not content:
        raise FormatError("the file is empty")
    try:
        model = schema().ModelProto.FromString(content)
    except (DecodeError, UnicodeDecodeError):
        raise FormatError("this is truncated, damaged or not an ONNX model") from None
    if not model.HasField("graph") or not model.opset_import:
        raise FormatError("this is truncated or not an ONNX model: it lacks a graph or an opset")
    return model


def text(field: str | bytes) -> str:
    """Protobuf hands over bytes where a file's string is not UTF-8."""
    try:
        return field if isinstance(field, str) else field.decode()
    except UnicodeDecodeError:
        raise FormatError(f"{field!r:.80} is not UTF-8 text") from None


def domain_of(message: Message) -> str:
    """The standard ops have two spellings of their domain. This gives the empty one."""
    return "" if message.domain == "ai.onnx" else text(message.domain)


def opsets_of(message: Message) -> dict[str, int]:
    return {domain_of(entry): entry.version for entry in message.opset_import}


def walk(nodes: Iterable[Message]) -> Iterator[Message]:
    """The nodes, and those of the graphs that they hold."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from walk(attribute.g.node)
