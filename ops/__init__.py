"""Set-up, deployment and benchmarks. Not part of the installed package."""
