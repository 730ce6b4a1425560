"""The command line, the config schema and the recipes that join the stages."""
