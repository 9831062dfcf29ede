"""Small recordings, written as scanners and other programs write them."""

import gzip
import io
import zlib
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import Dataset, dataset, encaps, uid

from ImagePoseLib.rigid import rigid_matrix
from Testing.FreehandSpeckleTracking.screens import speckle

FRAMES = speckle(6, (40, 56))
COLOUR = np.repeat(FRAMES[..., None], 3, axis=3)
COLOUR[:, :8, :8] = 200, 20, 20
SPACING = (0.2, 0.15)
TIMES = 10 + np.arange(6) / 20
POSES = rigid_matrix(np.outer(range(6), (0.1, 0.2, 0.5)) + 30, np.outer(range(6), (0.01, 0.02, 0)) + 0.4)
PIXELS_TO_MM = np.diag([*SPACING, 1, 1])


def example_cine():
    """The cardiac cine that pydicom 3 ships."""
    path = Path(pydicom.__file__).parent / "data" / "test_files" / "examples_ybr_color.dcm"
    if not path.exists():
        pytest.skip("this pydicom has no example cine")
    return path


def plus_fields(count=6, **transforms):
    fields = {}
    for index in range(count):
        prefix = f"Seq_Frame{index:04}_"
        fields[prefix + "Timestamp"] = TIMES[index]
        for name, matrices in transforms.items():
            fields[f"{prefix}{name}Transform"] = " ".join(map(str, matrices[index].ravel()))
            fields[f"{prefix}{name}TransformStatus"] = "OK"
    return fields


def write_plus(path, frames=FRAMES, orientation="MF", fields=None):
    """As .mha, .mhd or .nrrd, with the blanks after the sizes that PLUS leaves to fill in later."""
    fields = plus_fields(ImageToReference=POSES @ PIXELS_TO_MM) if fields is None else fields
    sizes, colour = " ".join(map(str, frames.shape[2::-1])), frames.ndim == 4
    if path.suffix == ".nrrd":
        fields = {key.replace("_ImageStatus", "_Status"): value for key, value in fields.items()}
        return write_nrrd(
            path,
            frames,
            f"kinds: {'vector ' * colour}domain domain list",
            "space dimension: 2",
            f"space directions: {'none ' * colour}(1,0) (0,1) none",
            f"ultrasound image orientation:={orientation}",
            *(f"{key}:={value}" for key, value in fields.items()),
        )
    data = zlib.compress(frames.tobytes())
    header = {
        "ObjectType": "Image",
        "NDims": 3,
        "BinaryData": True,
        "CompressedData": True,
        "CompressedDataSize": f"{len(data)}     ",
        "DimSize": f"{sizes}     ",
        "Kinds": "domain domain list",
        "ElementNumberOfChannels": 3 if colour else 1,
        "ElementSpacing": "1 1 1",
        "ElementType": "MET_UCHAR",
        "UltrasoundImageOrientation": orientation,
        **fields,
        "ElementDataFile": "LOCAL" if path.suffix == ".mha" else "pixels.zraw",
    }
    text = "".join(f"{key} = {value}\n" for key, value in header.items()).encode()
    path.write_bytes(text + data if path.suffix == ".mha" else text)
    if path.suffix == ".mhd":
        path.with_name("pixels.zraw").write_bytes(data)
    return path


def write_nrrd(path, array, *lines):
    header = [
        "NRRD0004",
        f"type: {array.dtype.name}",
        f"dimension: {array.ndim}",
        f"sizes: {' '.join(map(str, array.shape[::-1]))}   ",
        f"endian: {'big' if array.dtype.byteorder == '>' else 'little'}",
        "encoding: gzip",
        *lines,
    ]
    path.write_bytes("\n".join([*header, "", ""]).encode() + gzip.compress(array.tobytes(), mtime=0))
    return path


def a_region(box=(0, 0, 55, 39), spacing=SPACING, **changes):
    region = Dataset()
    region.RegionSpatialFormat = region.RegionDataType = 1
    region.RegionLocationMinX0, region.RegionLocationMinY0 = box[:2]
    region.RegionLocationMaxX1, region.RegionLocationMaxY1 = box[2:]
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = 3
    region.PhysicalDeltaX, region.PhysicalDeltaY = spacing[0] / 10, spacing[1] / 10
    region.update(changes)
    return region


def write_dicom(path, frames=FRAMES, colours="MONOCHROME2", syntax=uid.ExplicitVRLittleEndian, **changes):
    meta = dataset.FileMetaDataset()
    meta.TransferSyntaxUID, meta.MediaStorageSOPClassUID = syntax, uid.UltrasoundMultiFrameImageStorage
    meta.MediaStorageSOPInstanceUID, meta.FileMetaInformationGroupLength = "1.2.3", 0
    cine = dataset.FileDataset(path, {}, b"\0" * 128, meta, is_implicit_VR=False)
    cine.SOPClassUID, cine.SOPInstanceUID, cine.Modality = meta.MediaStorageSOPClassUID, "1.2.3", "US"
    cine.NumberOfFrames, cine.Rows, cine.Columns = frames.shape[:3]
    cine.SamplesPerPixel, cine.PhotometricInterpretation = (3 if frames.ndim == 4 else 1), colours
    cine.BitsAllocated = cine.BitsStored = 8 * frames.itemsize
    cine.HighBit, cine.PixelRepresentation, cine.FrameTime = cine.BitsStored - 1, 0, 50
    if frames.ndim == 4:
        cine.PlanarConfiguration = 0
    cine.SequenceOfUltrasoundRegions = [a_region()]
    cine.add_new("PixelData", "OB", frames.tobytes())
    if syntax == uid.JPEGBaseline8Bit:
        cine.PixelData = encaps.encapsulate([as_jpeg(frame) for frame in frames])
    cine.update(changes)
    cine["PixelData"].VR, cine["PixelData"].is_undefined_length = "OB", syntax.is_compressed
    cine.save_as(path)
    return path


def as_jpeg(frame, mode=None, subsampling=1, marker=True):
    """With `mode` "YCbCr" the values are stored as they are. JFIF's `marker` says that they are YCbCr."""
    file = io.BytesIO()
    picture = Image.frombytes(mode, frame.shape[1::-1], frame.tobytes()) if mode else Image.fromarray(frame)
    picture.save(file, "JPEG", quality=98, subsampling=subsampling)
    return file.getvalue() if marker else file.getvalue()[:2] + file.getvalue()[20:]


def write_pictures(folder, frames=FRAMES, name="frame{}.png", first=8):
    folder.mkdir(exist_ok=True)
    for number, frame in enumerate(frames, first):
        Image.fromarray(frame).save(folder / name.format(number))
    return folder


def write_video(path, frames=FRAMES, codec="ffv1", pixels="gray", prepare=None, **options):
    import av

    with av.open(str(path), "w", options=options) as video:
        stream = video.add_stream(codec, rate=20)
        stream.height, stream.width, stream.pix_fmt = *frames.shape[1:3], pixels
        if prepare:
            prepare(stream)
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        video.mux(stream.encode())
    return path
