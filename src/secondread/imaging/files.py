"""The one way in for image files. The content tells the format, whatever the name says."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from io import BytesIO
from pathlib import Path

from secondread.errors import InputError, in_brief
from secondread.imaging.headers import is_dicom
from secondread.imaging.image import Image
from secondread.imaging.pictures import decode_picture

MAX_FILE_BYTES = 1 << 30
_DICOM_SUFFIXES = {".dcm", ".dicom", ".ima"}
PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp"}
SUFFIXES = PICTURE_SUFFIXES | _DICOM_SUFFIXES
# Images all the same: taking them for stray files would drop cases in silence.
_UNSUPPORTED = {".gif", ".webp", ".heic", ".avif", ".jp2", ".pgm"}
_STARTS = {b"\x89PNG": "PNG", b"\xff\xd8\xff": "JPEG", b"II*\0": "TIFF", b"MM\0*": "TIFF"}


class ImageFile:
    """A file's bytes, decoded only if the image is asked for."""

    def __init__(self, path: Path) -> None:
        try:
            if not path.is_file():
                problem = "This is a folder, not an image" if path.is_dir() else "There is no such file"
                raise InputError(f"{problem}. Correct the path.")
            if path.stat().st_size > MAX_FILE_BYTES:
                raise InputError("The file is over the limit of 1 GiB. Export a smaller image.")
            self._content = path.read_bytes()
        except OSError as error:
            raise InputError(f"The file cannot be opened ({error.strerror}). Check its path and rights.") from None
        if not self._content:
            raise InputError("The file is empty. Copy or export it again.")

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self._content).hexdigest()

    def provenance(self) -> tuple[str, dict[str, str]]:
        """The DICOM patient id or an empty string, and what the file says of its format, view and scanner."""
        if not is_dicom(self._content):
            return "", {"format": next((name for s, name in _STARTS.items() if self._content.startswith(s)), "other")}
        from secondread.imaging.dicom import patient_id, read_header

        with decoding():
            header = read_header(BytesIO(self._content))
            stated = {"view": header.get("ViewPosition"), "scanner": header.get("Manufacturer"), "format": "DICOM"}
            return patient_id(header), {name: str(value).strip() for name, value in stated.items() if value}

    def decode(self, as_mask: bool = False) -> Image:
        with decoding():
            if not is_dicom(self._content):
                return decode_picture(self._content, as_mask)
            from secondread.imaging.dicom import decode_dicom  # slow to import, and often not needed

            return decode_dicom(self._content)


def read_image(path: str | Path, as_mask: bool = False) -> Image:
    return ImageFile(Path(path)).decode(as_mask)


def is_image(path: Path) -> bool:
    """Whether a file found in a folder is meant as an image, sound or not."""
    if path.suffix.lower() in SUFFIXES | _UNSUPPORTED:
        return True
    if path.name.upper() == "DICOMDIR" or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(132)
    return is_dicom(head) or head.startswith(tuple(_STARTS))


@contextmanager
def decoding() -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:  # decoders raise all manner of types on damaged bytes
        raise InputError(f"The file is damaged or truncated ({in_brief(error)}). Copy or export it again.") from None
