"""The path from a display through a lens to a camera: simulated, or a real rig."""
