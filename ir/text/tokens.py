"""Splits a program's text into tokens, and knows the line and column of each."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from ..core import limits
from ..errors import FormatError, ShapeError, UnsupportedError

Item = TypeVar("Item")

_TOKEN = re.compile(
    r"""(?:\s++|\#[^\n]*+)*+(?:
      (?P<string>"(?:[^"\\\n]++|\\.)*+")
    | (?P<float>\d++(?:\.\d*+(?:[eE][-+]?\d+)?|[eE][-+]?\d+)|(?:inf|nan)(?![\w.]))
    | (?P<integer>\d+)
    | (?P<value>%\w+)
    | (?P<place>@cpu|@gpu:\d+)
    | (?P<name>\$?[A-Za-z_][\w.]*)
    | (?P<mark>//|.)
    | (?P<end>\Z)
    )""",
    re.VERBOSE | re.ASCII,
)

# A name before a parenthesis is an op, unless it is a word of the syntax. Strings and comments are passed over.
_CALL = re.compile(
    r"""\#[^\n]*+ | "(?:[^"\\\n]++|\\.)*+"? | (?:region|binds|min|max|broadcast|select)\( | [\w.]++(\s*+\()?""",
    re.VERBOSE | re.ASCII,
)


def least_op_count(text: str, enough: int) -> int:
    """Counts up to `enough`, in a small part of the time that building the ops would take."""
    if text.count("(") < enough:
        return 0
    return sum(1 for _ in itertools.islice((match for match in _CALL.finditer(text) if match[1]), enough))


class Tokens:
    def __init__(self, text: str) -> None:
        self._text, self._depth = text, 0
        self.kind, self.current, self._start, self._end, self.line = "", "", 0, 0, 1
        self.advance()

    def advance(self) -> str:
        match = _TOKEN.match(self._text, self._end)
        assert match and match.lastgroup
        taken, self.kind = self.current, match.lastgroup
        self.line += self._text.count("\n", self._start, match.start(self.kind))
        self.current, (self._start, self._end) = match[self.kind], match.span(self.kind)
        return taken

    @property
    def position(self) -> str:
        column = self._start - self._text.rfind("\n", 0, self._start)
        return f"line {self.line}, column {column}"

    def fail(self, problem: str) -> NoReturn:
        raise FormatError(f"{self.position}: {problem}")

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Tell where the reader stood, of an error that does not come from `fail`."""
        try:
            yield
        except (ShapeError, UnsupportedError) as error:
            raise type(error)(f"{self.position}: {error}") from None

    def refuse(self, expected: str) -> NoReturn:
        found = self.current if self.current.isprintable() else ascii(self.current)
        self.fail(f"expected {expected}, found {found[:60] or 'the end of the text'}")

    def accept(self, text: str) -> bool:
        return self.current == text and bool(self.advance())

    def expect(self, text: str) -> None:
        if not self.accept(text):
            self.refuse(f"`{text}`")

    def take(self, kind: str) -> str:
        return self.advance() if self.kind == kind else self.refuse(f"a {kind}")

    def separated(self, item: Callable[[], Item]) -> list[Item]:
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def enclosed(self, brackets: str, item: Callable[[], Item]) -> list[Item]:
        self.expect(brackets[0])
        self._depth += 1
        limits.BRACKET_DEPTH.check(self._depth)
        items = [] if self.current == brackets[1] else self.separated(item)
        self._depth -= 1
        self.expect(brackets[1])
        return items
