"""MONAI transforms, most in an array and a dictionary form. Images are channel-first, with no batch axis."""

from monai_hrnet.transforms.files import ReadPaird, SaveResultd
from monai_hrnet.transforms.misalign import RandHybridMisalign, RandHybridMisalignd
from monai_hrnet.transforms.normalise import NormalisePair, NormalisePaird
from monai_hrnet.transforms.register import RegisterPair, RegisterPaird
from monai_hrnet.transforms.simulate import RandSimulatePET, RandSimulatePETd

__all__ = [
    "NormalisePair",
    "NormalisePaird",
    "RandHybridMisalign",
    "RandHybridMisalignd",
    "RandSimulatePET",
    "RandSimulatePETd",
    "ReadPaird",
    "RegisterPair",
    "RegisterPaird",
    "SaveResultd",
]
