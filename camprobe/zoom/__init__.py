"""The attack of "Adversarial Zoom Lens": a search over one lens setting."""
