"""Attacks: plain functions from a `Problem` to a perturbed signal."""
