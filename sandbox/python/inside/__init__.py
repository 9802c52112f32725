"""The code that runs inside a container. It is sent there as source, and uses only the standard library."""
