"""Data sets: simulated PET, and folders of aligned pairs."""
