"""The shipped lenses, and the script that traces them."""
