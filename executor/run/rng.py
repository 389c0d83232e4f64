"""Hands each random op its key, which follows from the seed and from how many draws came before."""

from __future__ import annotations

import hashlib
import itertools
import os

import numpy as np

from ...ir.errors import Error
from ...ir.operating_system import register_at_fork


class KeyGenerator:
    """Many threads may draw at once, and no two get the same key. Without a seed it takes one from the system."""

    def __init__(self, seed: int | None = None) -> None:
        if seed is None:
            self._forget_seed()
        else:
            self.restart(seed)

    def restart(self, seed: int) -> None:
        if not isinstance(seed, int | np.integer) or isinstance(seed, bool):
            raise Error(f"a seed is an integer, not {seed!r}")
        self._is_seeded, self._state = True, (int(seed), itertools.count())

    def next_key(self) -> np.ndarray:
        seed, draws = self._state
        digest = hashlib.blake2b(f"{seed} {next(draws)}".encode(), digest_size=8).digest()
        return np.asarray(int.from_bytes(digest, "little", signed=True), np.int64)

    def part_from_parent(self) -> None:
        """A server's forked workers must not all draw the same numbers, unless a seed asked for that."""
        if not self._is_seeded:
            self._forget_seed()

    def _forget_seed(self) -> None:
        self._is_seeded, self._state = False, (int.from_bytes(os.urandom(16)), itertools.count())


SHARED = KeyGenerator()  # by eager mode and every executor that has no seed of its own

register_at_fork(after_in_child=SHARED.part_from_parent)
