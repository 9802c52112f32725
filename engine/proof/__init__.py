"""The Merkle tree over the log, and the signed checkpoints that commit to it."""
