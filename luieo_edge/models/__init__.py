"""The networks, their checkpoints and the physics of water."""
