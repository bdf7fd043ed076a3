"""Time-activity curves of real tracers, from two-tissue compartment models. Rates are per minute."""

from dataclasses import dataclass

import numpy as np

from monai_hrnet.simulation.anatomy import Tissue

_STEP_MIN = 1 / 30
_ARRIVAL_MIN = 0.3
_BLOOD_VOLUME = 0.04

_Rates = tuple[float, float, float, float]  # K1, k2, k3, k4


@dataclass(frozen=True)
class Tracer:
    """`rates` are typical of healthy adults, but for PiB's, which are of Alzheimer's disease."""

    half_life_min: float
    metabolism_min: float  # the parent's share of the plasma halves in this time
    rates: dict[str, _Rates]


TRACERS = {
    "raclopride": Tracer(
        20.36,
        120,
        {
            "cortex": (0.10, 0.28, 0.01, 0.08),
            "cerebellum": (0.10, 0.30, 0, 0),
            "white": (0.035, 0.10, 0, 0),
            "striatum": (0.11, 0.30, 0.27, 0.09),
            "thalamus": (0.11, 0.29, 0.04, 0.09),
            "soft": (0.012, 0.05, 0, 0),
        },
    ),
    "pib": Tracer(
        20.36,
        6,
        {
            "cortex": (0.25, 0.11, 0.045, 0.02),
            "cerebellum": (0.29, 0.14, 0.008, 0.012),
            "white": (0.10, 0.04, 0.02, 0.02),
            "striatum": (0.29, 0.12, 0.04, 0.02),
            "thalamus": (0.30, 0.12, 0.02, 0.02),
            "soft": (0.02, 0.03, 0, 0),
        },
    ),
    "fdg": Tracer(
        109.77,
        np.inf,
        {
            "cortex": (0.102, 0.13, 0.062, 0.0068),
            "cerebellum": (0.11, 0.14, 0.045, 0.0068),
            "white": (0.045, 0.11, 0.03, 0.0058),
            "striatum": (0.11, 0.13, 0.07, 0.0068),
            "thalamus": (0.11, 0.13, 0.06, 0.0068),
            "soft": (0.02, 0.15, 0.02, 0.005),
        },
    ),
}

TISSUE_CLASSES = {
    "cortex": (Tissue.CORTEX, Tissue.LIMBIC),
    "cerebellum": (Tissue.CEREBELLUM,),
    "white": (Tissue.WHITE, Tissue.BRAINSTEM, Tissue.WHITE_LESION, Tissue.LESION),
    "striatum": (Tissue.STRIATUM,),
    "thalamus": (Tissue.THALAMUS, Tissue.PALLIDUM),
    "soft": (Tissue.MUSCLE, Tissue.SKIN, Tissue.MUCOSA, Tissue.MARROW, Tissue.FAT),
    "blood": (Tissue.VESSEL,),
}


def _blood(minutes: np.ndarray) -> np.ndarray:
    """A bolus: Feng's three exponentials."""
    t = (minutes - _ARRIVAL_MIN).clip(0)
    bolus = (851 * t - 21.9 - 20.8) * np.exp(-4.13 * t) + 21.9 * np.exp(-0.119 * t) + 20.8 * np.exp(-0.0104 * t)
    return bolus.clip(0)  # before it arrives, the terms cancel to just below zero


def frame_means(tracer: str, kind: str, edges_s: np.ndarray, binding: float = 1.0) -> np.ndarray:
    """A tissue class's decay-corrected activity between `edges_s`. `binding` scales its k3."""
    minutes = np.arange(0, edges_s[-1] / 60 + _STEP_MIN, _STEP_MIN)
    curve = blood = _blood(minutes)
    if kind != "blood":
        k1, k2, k3, k4 = np.array(TRACERS[tracer].rates[kind]) * (1, 1, binding, 1)
        root = np.sqrt((k2 + k3 + k4) ** 2 - 4 * k2 * k4)
        slow, fast = (k2 + k3 + k4 - root) / 2, (k2 + k3 + k4 + root) / 2
        response = k1 / root * ((k3 + k4 - slow) * np.exp(-slow * minutes) + (fast - k3 - k4) * np.exp(-fast * minutes))
        parent = blood / (1 + minutes / TRACERS[tracer].metabolism_min)
        curve = np.convolve(parent, response)[: len(minutes)] * _STEP_MIN + _BLOOD_VOLUME * blood * (
            0.3 if kind in ("white", "soft") else 1
        )
    return np.diff(np.interp(edges_s / 60, minutes, np.cumsum(curve) * _STEP_MIN)) / np.diff(edges_s / 60)
