"""What a DICOM file is, from the start of its header.

pydicom makes an object of every element, which for an export of many thousand files takes most of the time. The usual
little-endian encodings (PS3.5, section 7) are therefore walked here, and any other file is left to pydicom.
"""

import struct
from typing import NamedTuple

FEWEST_SLICES = 4
"""A shorter series beside a longer one is taken for a localizer."""
OUTLINES = ("1.2.840.10008.5.1.4.1.1.481.3", "1.2.840.10008.5.1.4.1.1.66.4", "1.2.840.10008.5.1.4.1.1.66.7")
"""The classes of DICOM object that hold regions: structure sets, segmentations and label maps."""


class Summary(NamedTuple):
    """An attribute that the file lacks is empty or 0."""

    image_type: str
    sop_class: str
    instance: str
    study_date: str
    accession: str
    modality: str
    description: str
    patient: str
    study: str
    series: str
    series_number: str
    position: str
    frame_of_reference: str
    frames: int
    rows: int
    columns: int


def _as_read(tag: int) -> int:
    """Returns a tag as one little-endian number, which has its group in the lower half."""
    return (tag & 0xFFFF) << 16 | tag >> 16


_TEXTS = [0x00080008, 0x00080016, 0x00080018, 0x00080020, 0x00080050, 0x00080060, 0x0008103E, 0x00100020]
_TEXTS += [0x0020000D, 0x0020000E, 0x00200011, 0x00200032, 0x00200052, 0x00280008]  # in the order of `Summary`
_SIZES = [0x00280010, 0x00280011]
_TEXT_KEYS = list(map(_as_read, _TEXTS))
_ROWS, _COLUMNS, _CHARACTER_SET, _SYNTAX = map(_as_read, (*_SIZES, 0x00080005, 0x00020010))
_WANTED = {*_TEXT_KEYS, _ROWS, _COLUMNS, _CHARACTER_SET, _SYNTAX}
_META_GROUP, _LAST_GROUP, _ITEM_GROUP, _END_OF_SEQUENCE = 0x0002, 0x0028, 0xFFFE, _as_read(0xFFFEE0DD)
_UNDEFINED = 0xFFFFFFFF
_SHORT = frozenset(b"AE AS AT CS DA DS DT FD FL IS LO LT PN SH SL SS ST TM UI UL US".split())
_LONG = frozenset(b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split())
_IMPLICIT = b"1.2.840.10008.1.2"
_NOT_WALKED = (b"1.2.840.10008.1.2.2", b"1.2.840.10008.1.2.1.99")  # big-endian and deflated
_explicit, _implicit = struct.Struct("<L2sH").unpack_from, struct.Struct("<LL").unpack_from
_HEAD_BYTES = (1 << 13, 1 << 18)


def is_dicom(head: bytes) -> bool:
    # Older files have no preamble, and start with an element of group 2 or 8.
    return head[128:132] == b"DICM" or (head[:2] in (b"\x02\0", b"\x08\0", b"\0\x08") and 0 in head[2:4])


def read_summary(path: str) -> Summary | None:
    """Returns None for a file that is missing, is not DICOM, or is too damaged to tell."""
    try:
        with open(path, "rb", buffering=0) as file:
            head = b""
            for size in _HEAD_BYTES:
                if not is_dicom(head := head + file.read(size)):
                    return None
                if summary := _walked(head):
                    return summary
    except OSError:
        return None
    return _by_pydicom(path)


def _walked(head: bytes) -> Summary | None:
    found: dict[int, bytes] = {}
    try:
        start = _walk(head, 132, True, _META_GROUP, found)
        syntax = found[_SYNTAX].rstrip(b"\0 ")
        if head[128:132] != b"DICM" or syntax in _NOT_WALKED:
            return None
        _walk(head, start, syntax != _IMPLICIT, _LAST_GROUP, found)
        values = [found.get(key, b"") for key in _TEXT_KEYS]
        if (joined := b"".join(values)).isascii() and b"\x1b" not in joined:
            texts = [value.decode().strip("\0 ") for value in values]
        else:
            texts = _decoded(values, found.get(_CHARACTER_SET, b""))
        return _summary(texts, *(int.from_bytes(found.get(key, b""), "little") for key in (_ROWS, _COLUMNS)))
    except (struct.error, KeyError, ValueError):
        return None


def _walk(head: bytes, at: int, explicit: bool, last_group: int, found: dict[int, bytes]) -> int:
    """Collects the wanted elements that lie outside any sequence, and returns where the next group starts."""
    depth = 0
    while True:
        start = at
        if explicit:
            tag, kind, length = _explicit(head, at)
        else:
            tag, length = _implicit(head, at)
        at += 8
        if (group := tag & 0xFFFF) > last_group and not depth:
            return start
        if group == _ITEM_GROUP:
            length = _implicit(head, start)[1]
            depth -= tag == _END_OF_SEQUENCE
            at += 0 if length == _UNDEFINED else length
            continue
        if explicit and kind not in _SHORT:
            length = _implicit(head, start + 4)[1]
            at += 4
            if kind not in _LONG or (length == _UNDEFINED and kind != b"SQ"):
                raise ValueError("the encoding changes within the file")
        if length == _UNDEFINED:
            depth += 1
            continue
        if tag in _WANTED and not depth:
            found[tag] = head[at : at + length]
        at += length


def _decoded(values: list[bytes], character_set: bytes) -> list[str]:
    from pydicom.charset import convert_encodings, decode_bytes
    from pydicom.valuerep import TEXT_VR_DELIMS

    encodings = convert_encodings(character_set.decode().rstrip("\0 ").split("\\"))
    return [decode_bytes(value, encodings, TEXT_VR_DELIMS).strip("\0 ") for value in values]


def _by_pydicom(path: str) -> Summary | None:
    import pydicom  # slow to import

    try:
        header = pydicom.dcmread(path, force=True, stop_before_pixels=True, specific_tags=[*_TEXTS, *_SIZES])
        header.setdefault("SOPClassUID", header.file_meta.get("MediaStorageSOPClassUID"))
        values = [
            []
            if tag not in header or header[tag].is_empty
            else [header[tag].value]
            if header[tag].VM == 1
            else header[tag].value
            for tag in _TEXTS
        ]
        texts = ["\\".join(map(str, value)).strip() for value in values]
        return _summary(texts, header.get("Rows") or 0, header.get("Columns") or 0)
    except Exception:  # pydicom raises all manner of types on damaged bytes
        return None


def _summary(texts: list[str], rows: int, columns: int) -> Summary:
    return Summary._make([*texts[:-1], int(texts[-1] or 1), rows, columns])
