"""What a harness needs in a workspace: an image with it installed, and a way to the gateway."""
