"""Whole jobs that the command line and the bundles share: evaluate, train and the demo."""
