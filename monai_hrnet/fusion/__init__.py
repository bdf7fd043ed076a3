"""Fusion of aligned images, and its scores."""
