"""Streams of samples, objectives, the optimiser, and `train`. The names here are the ones that configs use."""

from monai_hrnet.training.fusion_patches import FusionPatches
from monai_hrnet.training.handlers import CurveWriter, EpochValidation
from monai_hrnet.training.muon import ConvMuon
from monai_hrnet.training.objectives import (
    FusionObjective,
    FusionTrainingInferer,
    HRNetTrainingInferer,
    RegistrationObjective,
)
from monai_hrnet.training.photograph_pairs import PhotographPairs
from monai_hrnet.training.simulated_slices import SimulatedSlices
from monai_hrnet.training.trained_bundle import write_trained_bundle
from monai_hrnet.training.volume_slices import VolumeSlices

__all__ = [
    "ConvMuon",
    "CurveWriter",
    "EpochValidation",
    "FusionObjective",
    "FusionPatches",
    "FusionTrainingInferer",
    "HRNetTrainingInferer",
    "PhotographPairs",
    "RegistrationObjective",
    "SimulatedSlices",
    "VolumeSlices",
    "write_trained_bundle",
]
