"""HRNet, CDDFuse and their blocks. Nothing here imports MONAI, which is slow to load."""
