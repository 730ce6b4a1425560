"""Labelled scenes, and the pairs and cases that are made from them."""
