"""Compiles a program to instructions, and runs them."""

from .executor import Executor, run
from .run.interpreter import InterpreterCore

__all__ = ["Executor", "InterpreterCore", "run"]
