"""The recipe of a zoom run."""
