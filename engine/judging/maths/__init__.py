"""Parsing and comparing mathematical answers written in LaTeX or plain text."""

from runstone.engine.judging.maths.boxes import boxed_answer
from runstone.engine.judging.maths.equivalence import equivalent, is_readable, offers_several

__all__ = ["boxed_answer", "equivalent", "is_readable", "offers_several"]
