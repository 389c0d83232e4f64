"""Makes one fusion of each product of products, so that its kernel can keep what lies between them out of memory."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence

from ... import dims
from ...analysis.chains import Chain, chain_ending_at, large_size_of
from ...analysis.fusability import is_fusable
from ...core.builder import Builder, Program
from ...core.definition import Trait
from ...core.operations import Block, Operation, Value
from ...dialects import builtin, cinn_op
from ...rewriting import rewrite
from ..canonicalize.cleanup import drop_dead_ops
from .outlining import outline

_LEAST_GROWTH = 2  # of the first product's result over its operands, and over the last one's result
_FEW_ROWS = 8  # each thread would then have too little to do


def fuse_chains(program: Program) -> None:
    readers: dict[Value, list[Operation]] = defaultdict(list)
    for op in program.block.walk():
        for operand in op.operands:
            readers[operand].append(op)
    chains = {chain.last: chain for chain in _chains_in(program.block) if _pays(chain) and _is_private(chain, readers)}
    # A chain may start with the product that ends another. The earlier one is taken.
    chains = {last: chain for last, chain in chains.items() if chain.first.isdisjoint(chains)}
    if chains:
        order = {op: number for number, op in enumerate(program.block.walk())}
        members = {last: sorted(_members(chain), key=order.__getitem__) for last, chain in chains.items()}
        rewrite(program, lambda op: [functools.partial(_as_fusion, members[op])] if op in members else [])
        drop_dead_ops(program)


def _chains_in(block: Block) -> list[Chain]:
    ops = set(block.ops)
    inner = (_chains_in(region) for op in block.ops if not op.has(Trait.ISOLATED) for region in op.regions)
    ends = (op for op in block.ops if op.has(Trait.CONTRACTION) and not any(map(_views_a_weight, op.operands)))
    return [*filter(None, (chain_ending_at(op, ops) for op in ends)), *(each for own in inner for each in own)]


def _pays(chain: Chain) -> bool:
    """With weights, what lies between the products has one side of a fixed length, and grows only with the rows."""
    operands = [operand for op in (*chain.first, chain.last) for operand in op.operands if operand is not chain.wide]
    grows = large_size_of(chain.wide) >= _LEAST_GROWTH * max(map(large_size_of, [*operands, chain.last.result]))
    has_rows = not dims.at_most(chain.last.result.shape[chain.row_axis], _FEW_ROWS)
    return grows and has_rows and not any(_views_a_weight(x) for op in chain.first for x in op.operands)


def _views_a_weight(value: Value) -> bool:
    """Whether it is a parameter, or a view of one, such as a batched product broadcasts."""
    op = value.producer
    return op is not None and (_views_a_weight(op.input) if op.has(Trait.VIEW) else op.definition is builtin.parameter)


def _is_private(chain: Chain, readers: Mapping[Value, list[Operation]]) -> bool:
    return all(reader in chain.ops for op in chain.ops - {chain.last} for reader in readers[op.result])


def _members(chain: Chain) -> set[Operation]:
    """Views, constants and masks come along, since outside the kernel they would be stored."""
    members, pending = set(chain.ops), list(chain.ops)
    while pending:
        for op in filter(None, (operand.producer for operand in pending.pop().operands)):
            if op not in members and (op in chain.masks or (op.has(Trait.VIEW, Trait.GENERATOR) and is_fusable(op))):
                members.add(op)
                pending.append(op)
    return members


def _as_fusion(members: Sequence[Operation], last: Operation, b: Builder) -> Value:
    outline(b, cinn_op.fusion, members, [last.result], values := {})
    return values[last.result]
