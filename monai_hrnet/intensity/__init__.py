"""Normalisation and colour maps, as pure functions."""
