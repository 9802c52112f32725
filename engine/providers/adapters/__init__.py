"""One adapter for each protocol. They translate, and do no I/O."""
