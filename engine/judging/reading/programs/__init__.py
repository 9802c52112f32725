"""Finding the program in a reply, by what each piece of its code defines and reads. Nothing is run."""

from runstone.engine.judging.reading.programs.choosing import find_program
from runstone.engine.judging.reading.programs.completions import completed
from runstone.engine.judging.reading.programs.source import parsed
from runstone.engine.judging.reading.programs.statements import names_used_by

__all__ = ["completed", "find_program", "names_used_by", "parsed"]
