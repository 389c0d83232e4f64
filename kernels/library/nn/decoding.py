"""The best sequences, traced back from their ends."""

from __future__ import annotations

from ....ir.errors import KernelError
from ..index.gather import lies_in
from ..registry import Array, ArrayModule, host_only, kernel


@kernel()
@host_only
def viterbi_decode(
    xp: ArrayModule, potentials: Array, transitions: Array, lengths: Array, *, include_bos_eos_tag: bool
) -> list[Array]:
    if not lies_in(lengths, 0, potentials.shape[1] + 1):
        raise KernelError(f"a length is out of range for {potentials.shape[1]} steps")
    longest, rows = int(lengths.max(initial=0)), xp.arange(len(lengths))
    scores, origins = potentials[:, 0] + (transitions[-1] if include_bos_eos_tag else 0), {}
    for step in range(1, longest):
        moves = scores[:, :, None] + transitions
        origins[step] = moves.argmax(1)
        scores = xp.where(step < lengths[:, None], moves.max(1) + potentials[:, step], scores)
    if include_bos_eos_tag:
        scores = xp.where(lengths[:, None] > 0, scores + transitions[-2], scores)
    tags, path = scores.argmax(1), xp.zeros((len(lengths), longest), xp.int64)
    for step in reversed(range(longest)):
        path[:, step] = xp.where(step < lengths, tags, 0)
        tags = xp.where(step < lengths, origins[step][rows, tags], tags) if step else tags
    return [scores.max(1), path]


@kernel()
def gather_tree(xp: ArrayModule, ids: Array, parents: Array) -> Array:
    if not lies_in(parents[1:], 0, ids.shape[2]):  # the first step's parents are never followed
        raise KernelError(f"a parent is out of range for {ids.shape[2]} beams")
    beams, sequences = xp.broadcast_to(xp.arange(ids.shape[2]), ids.shape[1:]), xp.empty(ids.shape, ids.dtype)
    for step in reversed(range(len(ids) if ids.size else 0)):
        sequences[step] = xp.take_along_axis(ids[step], beams, 1)
        beams = xp.take_along_axis(parents[step], beams, 1).astype(xp.int64)
    return sequences
