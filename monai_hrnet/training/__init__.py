"""Streams of samples, objectives, the optimiser, and `train`."""
