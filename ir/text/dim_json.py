"""JSON that may hold dims, for caches. Each is written once, term by term, so reading it back simplifies nothing."""

from __future__ import annotations

import json
import operator
from typing import Any

from ..dims import Atom, Expr, FloorDivision, Symbol
from ..dims.extrema import Broadcast, Maximum, Minimum, Select

_ATOMS = {kind.__name__: kind for kind in (Symbol, FloorDivision, Minimum, Maximum, Broadcast, Select)}


def to_json(content: Any) -> bytes:
    """`content` is made of lists, tuples, numbers, strings and dims."""
    numbers: dict[Expr | Atom, int] = {}

    def encode(part: Any) -> Any:
        if not isinstance(part, Expr | Atom):
            return operator.index(part)  # one of NumPy's integers
        if part in numbers:
            return {"number": numbers[part]}
        numbers[part] = len(numbers)
        if isinstance(part, Expr):
            return {"number": numbers[part], "terms": list(part.terms.items())}
        maker, arguments = part.recipe
        return {"number": numbers[part], "atom": [type(part).__name__, arguments, list(maker.keywords.items())]}

    return json.dumps(content, default=encode).encode()


def from_json(text: bytes) -> Any:
    """Tuples come back as lists."""
    parts: dict[int, Expr | Atom] = {}

    def decode(entry: dict[str, Any]) -> Expr | Atom:
        if "terms" in entry:
            parts[entry["number"]] = Expr({tuple(monomial): factor for monomial, factor in entry["terms"]})
        elif "atom" in entry:
            kind, arguments, keywords = entry["atom"]
            given = (tuple(each) if isinstance(each, list) else each for each in arguments)
            parts[entry["number"]] = _ATOMS[kind](*given, **dict(keywords))
        return parts[entry["number"]]

    return json.loads(text, object_hook=decode)
