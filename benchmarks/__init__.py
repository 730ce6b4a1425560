"""Speed, as ratios between sides that take turns in one process."""
