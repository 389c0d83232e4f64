"""Ops that trace the best sequences back from their ends."""

from __future__ import annotations

from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, require_kind, require_rank
from ....core.types import INT64, TensorType


@pd_op.define()
def viterbi_decode(
    check: Inference,
    potentials: TensorType,
    transitions: TensorType,
    lengths: TensorType,
    *,
    include_bos_eos_tag: bool = True,
) -> tuple[TensorType, TensorType]:
    """Each sequence's best score, and its tags, with zeros up to the longest length.

    With `include_bos_eos_tag`, the last row of `transitions` scores the first tag, and the row before it the last.
    """
    require_rank(require_kind(potentials, "f"), 3)
    batch, steps, tags = potentials.shape
    check.equal_shapes(transitions.shape, (tags, tags), "each pair of tags has a transition")
    check.equal_shapes(require_kind(lengths, "iu", "a length").shape, (batch,), "each sequence has a length")
    check.at_most(1, steps, "there is at least one step")
    check.at_most(1 + include_bos_eos_tag, tags, "there are enough tags")
    return TensorType([batch], common_dtype(potentials, transitions)), TensorType([batch, check.unknown()], INT64)


@pd_op.define()
def gather_tree(check: Inference, ids: TensorType, parents: TensorType) -> TensorType:
    """The whole sequence of each beam. Both are [steps, batch, beams]; `parents` has the beam that each grew from."""
    require_rank(require_kind(ids, "iu"), 3)
    check.equal_shapes(ids.shape, require_kind(parents, "iu", "a parent").shape, "each id has a parent")
    return ids
