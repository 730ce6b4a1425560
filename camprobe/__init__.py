"""Cameras, attacks and the judge, in plain PyTorch."""
