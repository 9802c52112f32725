"""The Python sandbox: one program, one case, and nothing kept."""
