"""Resizing whose filter widens by as much as the image shrinks, so that every pixel counts."""

from __future__ import annotations

from ....core.definition import pd_op
from .interpolation import resizing_rule

interp_antialias = pd_op.define(name="interp_antialias")(resizing_rule("bilinear", ("bilinear", "bicubic")))
