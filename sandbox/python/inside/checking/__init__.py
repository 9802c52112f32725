"""A check in a process of its own, which uses the program's names over a pair of pipes."""
