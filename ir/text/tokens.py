"""Splits a program's text into tokens, and knows the line and column of each."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NoReturn, TypeVar

from ..errors import FormatError

Item = TypeVar("Item")

_TOKEN = re.compile(
    r"""(?:\s|\#[^\n]*)*(?:
      (?P<string>"(?:[^"\\\n]|\\.)*")
    | (?P<float>\d+(?:\.\d*(?:e[-+]?\d+)?|e[-+]?\d+)|inf\b|nan\b)
    | (?P<integer>\d+)
    | (?P<value>%\w+)
    | (?P<place>@cpu|@gpu:\d+)
    | (?P<name>\$?[A-Za-z_][\w.]*)
    | (?P<mark>//|.)
    | (?P<end>\Z)
    )""",
    re.VERBOSE | re.ASCII,
)


class Tokens:
    def __init__(self, text: str) -> None:
        self._text = text
        self.kind, self.current, self._start, self._end, self.line = "", "", 0, 0, 1
        self.advance()

    def advance(self) -> str:
        match = _TOKEN.match(self._text, self._end)
        assert match and match.lastgroup
        taken, self.kind = self.current, match.lastgroup
        self.line += self._text.count("\n", self._start, match.start(self.kind))
        self.current, (self._start, self._end) = match[self.kind], match.span(self.kind)
        return taken

    def fail(self, problem: str) -> NoReturn:
        column = self._start - self._text.rfind("\n", 0, self._start)
        raise FormatError(f"line {self.line}, column {column}: {problem}")

    def refuse(self, expected: str) -> NoReturn:
        self.fail(f"expected {expected}, found {self.current or 'the end of the text'}")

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
        items = [] if self.current == brackets[1] else self.separated(item)
        self.expect(brackets[1])
        return items
