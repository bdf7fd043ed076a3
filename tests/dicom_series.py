"""Writes PET series as scanners do."""

import numpy as np
import pydicom
from pydicom.uid import ExplicitVRLittleEndian, PositronEmissionTomographyImageStorage, generate_uid


def item(**tags):
    dataset = pydicom.Dataset()
    dataset.update(tags)
    return dataset


def group(**sequences):
    return item(**{keyword: [item(**tags)] for keyword, tags in sequences.items()})


def write_series(folder, frames, affine, slopes=None, number=1, **tags):
    """`frames` are (x, y, z) arrays of stored values. The files' names are shuffled."""
    folder.mkdir(parents=True, exist_ok=True)
    lps, series = np.diag([-1, -1, 1, 1]) @ affine, generate_uid()
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    planes = [(t, z) for t in range(len(frames)) for z in range(frames[0].shape[2])]
    for name, (t, z) in zip(np.random.RandomState(0).permutation(len(planes)), planes, strict=True):
        file = pydicom.Dataset()
        file.SOPClassUID, file.SOPInstanceUID = PositronEmissionTomographyImageStorage, generate_uid()
        file.set_pixel_data(np.ascontiguousarray(frames[t][..., z].T, np.int16), "MONOCHROME2", 16)
        file.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        file.SeriesInstanceUID, file.SeriesNumber, file.Modality, file.Units = series, number, "PT", "BQML"
        file.PatientName, file.PatientID = "Secret^Name", "SECRET123"
        file.ImagePositionPatient = (lps @ [0, 0, z, 1])[:3].round(4).tolist()
        file.ImageOrientationPatient = (lps[:3, :2] / spacing[:2]).T.ravel().round(7).tolist()
        file.PixelSpacing = spacing[1::-1].round(6).tolist()
        file.RescaleSlope, file.RescaleIntercept = slopes[z] if slopes else 1, 0
        file.FrameReferenceTime, file.ActualFrameDuration, file.AcquisitionTime = 60000 * t, 60000, f"10{t:02}00"
        file.update(tags)
        file.save_as(folder / f"{number}-{name}", enforce_file_format=True)
    return folder
