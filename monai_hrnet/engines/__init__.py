"""Trainers and evaluators on MONAI's Ignite engines."""
