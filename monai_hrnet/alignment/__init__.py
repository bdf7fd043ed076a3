"""Aligns two images in memory with a given network, and judges the result. Nothing here touches a file."""
