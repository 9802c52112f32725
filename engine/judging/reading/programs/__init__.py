"""Finding the program in a reply, by what each piece of its code defines and reads. Nothing is run."""

from runstone.engine.judging.reading.programs.choosing import find_program
from runstone.engine.judging.reading.programs.completions import completed
from runstone.engine.judging.reading.programs.source import parsed

__all__ = ["completed", "find_program", "parsed"]
