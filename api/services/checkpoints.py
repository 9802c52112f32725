"""How far the signed checkpoints have come."""

from runstone.api.platform import Platform
from runstone.engine.proof.statements import Checkpoint


async def latest(platform: Platform) -> Checkpoint:
    """Unlike `audit.checkpoint` it signs nothing new, so it shows a notary that has fallen behind."""
    # Refuses if the key is lost, or is not the one that signed.
    await platform.notary.keys()
    return await platform.notary.latest()
