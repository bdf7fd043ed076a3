"""Uptake in labelled regions."""
