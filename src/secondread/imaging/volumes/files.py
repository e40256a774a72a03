"""The one way in for volumes and masks."""

import os
from pathlib import Path

from secondread.errors import InputError
from secondread.imaging.files import decoding, is_dicom, is_image
from secondread.imaging.volumes.volume import Volume

_NIFTI = (".nii", ".nii.gz", ".hdr")
_ITK = (".nrrd", ".nhdr", ".mha", ".mhd")


def is_volume_file(path: Path) -> bool:
    return path.name.lower().endswith(_NIFTI + _ITK)


def stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def open_volume(path: Path, as_mask: bool = False) -> Volume:
    """Reads the header alone. Each format's library is imported only when it is met."""
    if not os.path.exists(path):
        raise InputError("There is no such file or folder. Correct the path.")
    with decoding():
        if path.name.lower().endswith(_NIFTI) and path.is_file():
            from secondread.imaging.volumes.nifti import open_nifti

            return open_nifti(path)
        if path.name.lower().endswith(_ITK) and path.is_file():
            from secondread.imaging.volumes.itk import open_itk

            return open_itk(path)
        files = [path] if path.is_file() else _images_in(path)
        if dicoms := [file for file in files if _starts_as_dicom(file)]:
            from secondread.imaging.volumes.series import open_series

            if broken := [file for file in files if file.suffix.lower() == ".dcm" and file not in set(dicoms)]:
                raise InputError(f"'{broken[0].name}' is empty or damaged. Copy or export the series again.")
            return open_series(dicoms)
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
