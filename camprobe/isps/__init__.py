"""Image signal processors: RAW in, RGB out."""
