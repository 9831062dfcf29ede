"""DICOM series that a registration object can refer to, and structure sets."""

import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage, generate_uid

from Testing.ImagePose.files.examples import dicom_slices, save_series


def uid(*words):
    return generate_uid(entropy_srcs=[str(word) for word in words])


def a_series(volume, number, *, frame=None, study=1, patient="ID-4711"):
    """Datasets in a frame of reference of their own, unless `frame` is another series' number."""
    datasets = dicom_slices(volume, number)
    for dataset in datasets:
        dataset.StudyInstanceUID = uid("study", study)
        dataset.FrameOfReferenceUID = uid("frame", frame or number)
        dataset.PatientID, dataset.StudyDate, dataset.StudyTime = patient, "20200102", "030405"
    return datasets


def circle(centre, radius):
    """An axial contour, in RAS."""
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    return centre + radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])


def ball(centre, radius, step=2.0):
    heights = np.arange(-radius + step / 2, radius, step)
    return [circle(np.add(centre, (0, 0, z)), np.sqrt(radius**2 - z**2)) for z in heights]


def save_structures(contours_by_name, folder, frame=1):
    """Returns the file's path. A contour of one point is a point of interest."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    dataset.SOPClassUID, dataset.SOPInstanceUID, dataset.Modality = RTStructureSetStorage, uid(0), "RTSTRUCT"
    dataset.SpecificCharacterSet, dataset.PatientName = "ISO_IR 192", "Secret^Name"
    dataset.StructureSetROISequence, dataset.ROIContourSequence = [], []
    for number, (name, contours) in enumerate(contours_by_name.items(), 1):
        region, drawn = Dataset(), Dataset()
        region.ROINumber, region.ROIName = number, name
        region.ReferencedFrameOfReferenceUID = uid("frame", frame)
        drawn.ReferencedROINumber, drawn.ContourSequence = number, list(map(_contour, contours))
        dataset.StructureSetROISequence.append(region)
        dataset.ROIContourSequence.append(drawn)
    dataset.RTROIObservationsSequence = []
    return save_series([dataset], folder, "RS")[0]


def _contour(points):
    contour = Dataset()
    contour.ContourGeometricType = "POINT" if len(points) == 1 else "CLOSED_PLANAR"
    contour.NumberOfContourPoints = len(points)
    contour.ContourData = [f"{value:.2f}" for value in (np.asarray(points) * (-1, -1, 1)).flat]
    return contour
