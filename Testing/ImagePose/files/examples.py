"""Small volumes and DICOM series with known geometry, and mangled copies of files."""

import numpy as np
import pydicom
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

from ImagePoseLib import Volume
from ImagePoseLib.rigid import LPS_TO_RAS, rigid_matrix

ROUNDS = 150  # of fuzzing
OBLIQUE = rigid_matrix((10, -20, 30), (0.2, -0.3, 0.4)) @ np.diag([0.5, 0.8, 2.5, 1])
LEFT_HANDED = OBLIQUE @ np.diag([1, -1, 1, 1])
TILT = np.radians(18)
# The gantry tilts the slices; the table still moves along z.
TILTED = LPS_TO_RAS @ np.array(
    [[0.5, 0, 0, -100], [0, 0.8 * np.cos(TILT), 0, -20], [0, -0.8 * np.sin(TILT), 2.5, 700], [0, 0, 0, 1]]
)


def a_volume(ijk_to_ras=OBLIQUE, dtype="i2", shape=(6, 10, 12)):
    return Volume(np.random.default_rng(0).integers(0, 120, shape).astype(dtype), ijk_to_ras)


def assert_same(found, expected):
    np.testing.assert_array_equal(found.array, expected.array)
    np.testing.assert_allclose(found.ijk_to_ras, expected.ijk_to_ras, atol=1e-4)


def dicom_slices(volume, series=1):
    """One CT dataset a slice, stored with an intercept of -1024."""
    matrix, datasets = LPS_TO_RAS @ volume.ijk_to_ras, []
    for k, plane in enumerate(volume.array):
        dataset = Dataset()
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        dataset.SOPClassUID = CTImageStorage
        dataset.SOPInstanceUID = generate_uid(entropy_srcs=[f"{series} {k}"])
        dataset.SeriesInstanceUID = generate_uid(entropy_srcs=[str(series)])
        dataset.PatientName, dataset.Modality, dataset.SeriesNumber = "Secret^Name", "CT", series
        dataset.PatientID = "P 17"
        dataset.ImagePositionPatient = _decimals(matrix[:3] @ (0, 0, k, 1))
        dataset.ImageOrientationPatient = _decimals((matrix[:3, :2] / volume.spacing[:2]).T.ravel())
        dataset.PixelSpacing = _decimals(volume.spacing[1::-1])
        dataset.Rows, dataset.Columns = plane.shape
        dataset.SamplesPerPixel, dataset.PhotometricInterpretation = 1, "MONOCHROME2"
        dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = 16, 16, 15
        dataset.PixelRepresentation, dataset.RescaleSlope, dataset.RescaleIntercept = 0, 1, -1024
        dataset.PixelData = (plane + 1024).astype("<u2").tobytes()
        datasets.append(dataset)
    return datasets


def save_series(datasets, folder, prefix="IM"):
    """File names say nothing about the order."""
    folder.mkdir(parents=True, exist_ok=True)
    numbers = np.random.default_rng(1).permutation(len(datasets))
    paths = [folder / f"{prefix}{number}" for number in numbers]
    for dataset, path in zip(datasets, paths, strict=True):
        if pydicom.__version__.startswith("2"):
            syntax = dataset.file_meta.TransferSyntaxUID
            dataset.is_little_endian, dataset.is_implicit_VR = syntax.is_little_endian, syntax.is_implicit_VR
            dataset.save_as(path, write_like_original=False)
        else:
            pydicom.dcmwrite(path, dataset, enforce_file_format=True)
    return paths


def mutations(content, reach):
    """Seeded copies with bytes changed, dropped or added within the first `reach`."""
    rng = np.random.default_rng(0)
    pieces = [b"", b"\0", b"\xff\xff", b"\x7f", b"-", b"9999999", b"\n", b'"', b",", b" ", b"nan", b"[", b"0"]
    for _ in range(ROUNDS):
        changed = bytearray(content)
        for place in rng.integers(min(reach, len(content)), size=rng.integers(1, 4)):
            piece = pieces[rng.integers(len(pieces))] if rng.random() < 0.7 else rng.bytes(1)
            changed[place : place + (len(piece) if rng.random() < 0.7 else rng.integers(4))] = piece
        yield bytes(changed)


def _decimals(values):
    return [f"{value:.6f}" for value in values]
