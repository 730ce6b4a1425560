"""The smallest budget at which a camera is fooled, and how far that figure can be trusted."""
