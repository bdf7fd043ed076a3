"""Entropy and mutual information of histograms, in nats."""

import numpy as np


def entropy(counts: np.ndarray) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())


def joint_information(joint: np.ndarray) -> float:
    return entropy(joint.sum(0)) + entropy(joint.sum(1)) - entropy(joint)
