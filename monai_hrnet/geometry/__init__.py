"""Grids, flows and linear fits, as pure functions."""
