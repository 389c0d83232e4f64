"""Gives fusions their machine code, and compiles only those that the disk cache lacks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ....ir.debugging import is_debugging
from ....ir.forking import no_fork
from ..cache import find_entry, store_entry
from ..variants import Request
from . import processor
from .runtime.image import CpuVariant, Image

if TYPE_CHECKING:
    from .batch import Batch


def compile_variants(requests: Sequence[Request]) -> list[CpuVariant]:
    """A program's kernels are one entry, which makes for a quick start. Each is also one, for other programs."""
    if is_debugging("loops") or is_debugging("source"):
        return _batch(requests).image().load()
    return Image.of(find_entry(recipe := _recipe(requests)) or _new_entry(recipe, requests)).load()


def _new_entry(recipe: str, requests: Sequence[Request]) -> bytes:
    recipes = [_recipe([request]) for request in requests]
    variants, object_files = _find_kernels(own for own in recipes if own != recipe)
    missing = {own: request for own, request in zip(recipes, requests, strict=True) if own not in variants}
    made = _batch(list(missing.values())).image()
    variants.update(zip(missing, made.variants, strict=True))
    whole = bytes(Image([variants[own] for own in recipes], {**object_files, **made.object_files}))
    parts = {own: bytes(Image([variants[own]], made.object_files)) for own in missing if own != recipe}
    store_entry(recipe, whole, parts)
    return whole


def source_file(requests: Sequence[Request]) -> str:
    """LLVM IR for the host."""
    return _batch(requests).source_file()


def _recipe(requests: Sequence[Request]) -> str:
    return repr([processor.host(), *((request.source.text, request.pattern) for request in requests)])


def _find_kernels(recipes: Iterable[str]) -> tuple[dict[str, CpuVariant], dict[str, bytes]]:
    """Those that have an entry, by recipe, and their object files."""
    images = {recipe: Image.of(entry) for recipe in recipes if (entry := find_entry(recipe))}
    object_files = {name: content for image in images.values() for name, content in image.object_files.items()}
    return {recipe: image.variants[0] for recipe, image in images.items()}, object_files


def _batch(requests: Sequence[Request]) -> Batch:
    with no_fork:
        from .batch import Batch  # a start from the cache imports no scheduler and no renderer

    return Batch(requests, processor.host())
