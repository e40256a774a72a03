"""From a form's fields to a case, whose files lie in a folder that lasts only for the request."""

import re
import shutil
from pathlib import Path

from starlette.datastructures import FormData, UploadFile

from secondread.bundle.model import Model
from secondread.cohort.case import Case
from secondread.cohort.scans import scan_of
from secondread.errors import InputError

# These headers can name any other file on this machine as their voxels.
_ELSEWHERE = re.compile(rb"data\s*file\s*[:=](?!\s*LOCAL\s*\n)", re.I)
_DETACHED, _HEADER_BYTES = (".hdr", ".hdr.gz", ".nhdr", ".mhd"), 1 << 20


def file_fields(model: Model) -> dict[str, tuple[str, str]]:
    """Each field's modality and role. The only modality's fields need no suffix."""
    if not model.modalities:
        return {"image": ("", "image")}
    fields = {}
    for modality in model.modalities:
        for role in ("image", "mask", "bval", "bvec", "fa", "md"):
            fields[f"{role}_{modality}" if len(model.modalities) > 1 else role] = modality, role
    return fields


def case_of(form: FormData, model: Model, fields: dict[str, tuple[str, str]], folder: Path) -> Case:
    """Several files in one field are the slices of one volume."""
    scans: dict[str, dict[str, Path]] = {modality: {} for modality, _ in fields.values()}
    names = []
    for number, (field, (modality, role)) in enumerate(fields.items()):
        if uploads := [
            one for one in form.getlist(field) if isinstance(one, UploadFile) and (one.filename or one.size)
        ]:
            if len(uploads) > 1 and not model.modalities:
                raise InputError("Send one image in each request.")
            names.append(uploads[0].filename or field)
            scans[modality][role] = _saved(uploads, folder / str(number))
    for field, (modality, role) in fields.items():
        if role == "image" and "image" not in scans[modality] and not scans[modality].keys() >= {"fa", "md"}:
            raise InputError(f"There is no file in the field '{field}'. Send it as multipart/form-data.")
    if absent := [column for column in model.clinical.levels if not isinstance(form.get(column), str)]:
        raise InputError(f"The model also needs the field '{absent[0]}'. Leave it empty if it is not known.")
    facts = {column: str(form[column]).strip() for column in model.clinical.levels}
    located = tuple(scan_of(modality, files, None) for modality, files in scans.items())
    return Case(names[0], located, facts=facts, origin={"site": str(form.get("site", ""))})


def _saved(uploads: list[UploadFile], folder: Path) -> Path:
    folder.mkdir()
    for upload in uploads:
        # The name's end tells a volume's format, and its numbers order a stack of pictures.
        name = re.sub(r"[^\w.-]", "_", re.split(r"[/\\]", upload.filename or "")[-1])[-60:].lstrip(".")
        path, lower = folder / (name or "file"), name.lower()
        if path.exists():
            raise InputError(f"Two of the files are named '{name}'. Give each its own name.")
        if lower.endswith(_DETACHED) or (lower.endswith((".nrrd", ".mha")) and _points_elsewhere(upload)):
            raise InputError(f"'{name}' keeps its voxels in another file. Send a volume that is one file.")
        with path.open("wb") as file:
            shutil.copyfileobj(upload.file, file)
    return path if len(uploads) == 1 else folder


def _points_elsewhere(upload: UploadFile) -> bool:
    """Also if the header does not end where it can be seen to."""
    head = upload.file.read(_HEADER_BYTES)
    upload.file.seek(0)
    end = re.search(rb"\n\r?\n" if head.startswith(b"NRRD") else rb"ElementDataFile[^\n]*\n", head)
    return (
        bool(_ELSEWHERE.search(head, 0, end.end()))
        if end
        else len(head) == _HEADER_BYTES or bool(_ELSEWHERE.search(head))
    )
