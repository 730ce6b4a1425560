"""What an optics run adds to the recipe of an ISP run."""
