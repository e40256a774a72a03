"""Describing a case that is one or more volumes with masks."""

import hashlib
from functools import partial
from pathlib import Path

import numpy as np
import orjson

from secondread.deep.runtime import Embedder
from secondread.errors import InputError, counted
from secondread.features import markers
from secondread.features.appearance import clues_of_region
from secondread.features.embedding import pooled
from secondread.features.plan import Description, Fetch, Plan
from secondread.features.sets import EMBEDDING, VOLUME_SETS, Features
from secondread.features.shape.harmonics import DEGREE, expand
from secondread.imaging.scan import Scan
from secondread.imaging.volumes.masked import masked_slices
from secondread.imaging.volumes.overlay import overlay, sketch_region
from secondread.imaging.volumes.reading import Regions, read_regions

FEWEST_VOXELS = 2
_MOST_TO_MERGE = 32


def describe_volumes(scans: tuple[Scan, ...], plan: Plan, fetch: Fetch) -> Description:
    settings, described, values, recognisable = plan.features, Description(), [], []
    for scan in scans:
        if not scan.mask and any(VOLUME_SETS[name].needs_mask for name in settings.sets if name != EMBEDDING):
            raise InputError(
                f"'{settings.set}' needs a mask. Give it in a sheet's mask column, or beside one volume with --mask."
            )
        regions, patient = read_regions(scan, settings.spacing or None, described.remarks)
        first = regions.all()[0]
        described.patient = described.patient or patient
        recognisable.append((bool(regions.gradients or regions.maps), first))
        for name, clue in clues_of_region(first).items() if plan.purpose != "extract" else ():
            described.clues[name] = np.append(described.clues.get(name, []), clue)
        present = first.present()
        if not settings.mask_labels and len(present) > _MOST_TO_MERGE:
            raise InputError(f"The mask has {len(present)} values. Pick labels with --mask-labels, or is it an image?")
        if not settings.mask_labels and len(present) > 1:
            described.remarks.append(
                "The mask has several labels, merged for texture (--mask-labels picks or parts them)"
            )
        if plan.checking:
            described.overlays[scan.modality] = overlay(first)
        for name, labels in settings.regions().items():
            chosen = regions.only(labels)
            described.remarks += [f"The mask has no label {one}" for one in labels or () if one not in present]
            key = (settings, _digest(chosen))
            for kind in () if plan.checking else settings.sets:
                if kind != EMBEDDING:
                    found, about = fetch((*key, kind), partial(_compute, kind, chosen, settings))
                    names, remarks = orjson.loads(about.tobytes())
                    described.remarks += remarks
                    values.append(found)
                elif embedder := plan.embedder:
                    values += fetch(
                        (*key, embedder.digest, plan.network, plan.preparation, first.hounsfield),
                        partial(_embed, chosen, plan, embedder),
                    )
                    names = embedder.names
                else:
                    names = [""]
                    described.bags.append(_slices(chosen, plan))
                described.names += ["_".join(filter(None, (scan.modality, name, marker))) for marker in names]
    if plan.purpose == "study":  # from a structural scan, if there is one
        described.sketch = sketch_region(min(recognisable, key=lambda pair: pair[0])[1])
        described.origin["format"] = " and ".join(sorted({_format(scan.image or scan.fa) for scan in scans}))
    if not plan.checking and not described.bags:
        if not described.names:
            raise InputError("This is no diffusion scan. Give a 4D scan with .bval and .bvec, or fa and md columns.")
        described.values = [np.concatenate(values)]
    return described


def rebuilt_shape(scans: tuple[Scan, ...], settings: Features) -> dict[int, np.ndarray]:
    """The largest piece of the most finely sampled mask, through each of some degrees."""
    labels = next(iter(settings.regions().values()))
    regions = [read_regions(scan, settings.spacing or None, [])[0].all()[0].only(labels) for scan in scans]
    finest = min(regions, key=lambda region: region.spacing.prod())
    expansion = expand(finest.pieces()[0][0], finest.spacing)
    return {degree: expansion.rebuilt(degree) for degree in (1, 2, 4, 8, 16, DEGREE)}


def _format(path: Path | None) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix if path and path.is_file() else "folder"


def _digest(regions: Regions) -> str:
    """Of the voxels themselves, so that it holds for any format. Also refuses what cannot be described."""
    digest = hashlib.sha256(repr(list(regions.maps)).encode())
    for region in regions.all():
        values = region.values()
        if len(values) < FEWEST_VOXELS:
            raise InputError(f"The mask marks only {counted(len(values), 'voxel')}: too small. Draw the whole region.")
        digest.update(repr((region.labels.shape, region.spacing.tolist(), region.slice_axis)).encode())
        for array in (region.labels, values, *(regions.gradients or ())):
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _slices(regions: Regions, plan: Plan) -> np.ndarray:
    region, values = markers.pictured(regions, plan.features)
    network = plan.network
    window = network.window or (plan.preparation.ct_window if region.hounsfield else None)
    return masked_slices(region, values, window, network.slices, network.size, network.side)


def _embed(regions: Regions, plan: Plan, embedder: Embedder) -> list[np.ndarray]:
    return [pooled([embedder(picture) for picture in _slices(regions, plan)])]


def _compute(kind: str, regions: Regions, settings: Features) -> list[np.ndarray]:
    remarks: list[str] = []
    found = getattr(markers, VOLUME_SETS[kind].function)(regions, settings, remarks)
    values = np.array(list(found.values()), np.float64)
    if not np.isfinite(values).all():
        raise InputError("The values inside the mask are too extreme to describe. Rescale the image.")
    return [values, np.frombuffer(orjson.dumps([list(found), remarks]), np.uint8)]
