"""The one way in for volumes and masks."""

import os
from pathlib import Path

from secondread.errors import InputError
from secondread.imaging.files import PICTURE_SUFFIXES, decoding, is_image
from secondread.imaging.headers import is_dicom, read_summary
from secondread.imaging.volumes.volume import Volume

_NIFTI = (".nii", ".nii.gz", ".hdr", ".hdr.gz")
_NIFTI_DATA = (".img", ".img.gz")
_ITK = (".nrrd", ".nhdr", ".mha", ".mhd")
_TIFF = (".tif", ".tiff")


def is_volume_file(path: Path) -> bool:
    return path.name.lower().endswith(_NIFTI + _ITK) or is_nifti_data(path)


def is_nifti_data(path: Path) -> bool:
    """Whether it is the .img of a pair. Without a header beside it, such a file is often DICOM."""
    if not path.name.lower().endswith(_NIFTI_DATA):
        return False
    return any(os.path.exists(path.with_name(stem(path) + ending)) for ending in (".hdr", ".hdr.gz", ".HDR"))


def has_several_planes(path: Path) -> bool:
    """Whether one file is a TIFF stack or a multi-frame DICOM."""
    if path.suffix.lower() in _TIFF:
        from secondread.imaging.volumes.tiff import is_stack

        return is_stack(path)
    header = None if path.suffix.lower() in PICTURE_SUFFIXES else read_summary(os.fspath(path))
    return header is not None and header.frames > 1


def stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def open_volume(
    path: Path,
    as_mask: bool = False,
    as_stored: bool = False,
    series: tuple[Path, ...] = (),
    remarks: list[str] | None = None,
) -> Volume:
    """Reads the header alone. Each format's library is imported only when it is met.

    `series` are the files to take in place of `path`. `as_stored` is that of a recipe's `[image]` section.
    """
    if not os.path.exists(path):
        raise InputError("There is no such file or folder. Correct the path.")
    with decoding():
        if (path.name.lower().endswith(_NIFTI) or is_nifti_data(path)) and path.is_file():
            from secondread.imaging.volumes.nifti import open_nifti

            return open_nifti(path)
        if path.name.lower().endswith(_ITK) and path.is_file():
            from secondread.imaging.volumes.itk import open_itk

            return open_itk(path, as_stored)
        if path.suffix.lower() in _TIFF and has_several_planes(path):
            from secondread.imaging.volumes.tiff import open_stack

            return open_stack(path)
        files = list(series) or ([path] if path.is_file() else _images_in(path))
        if dicoms := [file for file in files if _starts_as_dicom(file)]:
            from secondread.imaging.volumes.series import open_series

            if broken := [file for file in files if file.suffix.lower() == ".dcm" and file not in set(dicoms)]:
                raise InputError(f"'{broken[0].name}' is empty or damaged. Copy or export the series again.")
            return open_series(dicoms, as_mask, as_stored, [] if remarks is None else remarks)
        from secondread.imaging.volumes.slices import open_slices

        return open_slices(files, as_mask)


def dicom_files(path: Path) -> list[Path]:
    """The file itself, or those in the folder."""
    files = [] if is_volume_file(path) or not os.path.exists(path) else [path] if path.is_file() else _images_in(path)
    return list(filter(_starts_as_dicom, files))


def _images_in(folder: Path) -> list[Path]:
    """Those in the folder itself or, if it has none, those below it."""
    for found in (folder.glob("*"), folder.rglob("*")):
        if files := sorted(
            path for path in found if not path.name.startswith(".") and path.is_file() and is_image(path)
        ):
            return files
    raise InputError("The folder holds no DICOM files or pictures. Check the path.")


def _starts_as_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return is_dicom(file.read(132))
