"""Simulated heads, PET and MRI, with exact alignment."""
