"""RAW frames: their metadata, a simulated sensor, and DNG files."""
