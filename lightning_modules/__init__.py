"""Proxies, classifiers and the attack evaluation loop as LightningModules, with their metrics."""
