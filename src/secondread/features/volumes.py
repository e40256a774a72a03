"""Describing a case that is one or more volumes with masks."""

from functools import partial
from itertools import product
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import orjson
import xxhash

from secondread.deep.runtime import Embedder
from secondread.errors import InputError, counted
from secondread.features.appearance import clues_of_region
from secondread.features.embedding import pooled
from secondread.features.families import prefixed
from secondread.features.ibsi.processing import reach
from secondread.features.levels import USUAL_LEVELS
from secondread.features.plan import Description, Fetch, Plan
from secondread.features.sets import EMBEDDING, IBSI, VOLUME_SETS, Features
from secondread.features.sources import textured
from secondread.imaging.preparation import Preparation
from secondread.imaging.scan import Scan
from secondread.imaging.volumes.files import is_volume_file
from secondread.imaging.volumes.mask_files import MaskChoice
from secondread.imaging.volumes.masked import masked_slices
from secondread.imaging.volumes.overlay import overlay, sketch_region
from secondread.imaging.volumes.reading import Regions, read_regions
from secondread.imaging.volumes.region import Region, usual_reach

FEWEST_VOXELS = 2
_MOST_TO_MERGE = 32


def describe_volumes(scans: tuple[Scan, ...], plan: Plan, fetch: Fetch) -> Description:
    settings, described, values, recognisable = plan.features, Description(), [], []
    if plan.purpose != "extract":  # a model must treat every case alike, whatever its values
        settings = settings.model_copy(update={"bins": settings.bins or USUAL_LEVELS})
    for scan in scans:
        if not scan.mask and any(VOLUME_SETS[name].needs_mask for name in settings.sets if name != EMBEDDING):
            raise InputError(
                f"'{settings.set}' needs a mask. Give one in a sheet, with --mask, or in the page's field."
            )
        whole, patient = _read(scan, settings, plan.preparation, described.remarks, plan.purpose)
        first, phases = whole.all()[0], whole.phases()
        if len(phases) > 1:
            described.remarks.append("The scan has several volumes and no b-values, so each is described as a phase")
        described.patient = described.patient or patient
        recognisable.append((bool(whole.gradients or whole.maps), first))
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
        for (phase, regions), (name, labels) in product(phases.items(), settings.regions().items()):
            chosen = regions.only(labels)
            _require_values(chosen)
            described.remarks += [f"The mask has no label {one}" for one in labels or () if one not in present]
            for kind in () if plan.checking else settings.sets:
                if kind != EMBEDDING:
                    given = regions.only(labels, tight=False) if VOLUME_SETS[kind].needs_surroundings else chosen
                    found, about = fetch((kind, settings, _digest(given)), partial(_compute, kind, given, settings))
                    names, remarks = orjson.loads(about.tobytes())
                    described.remarks += remarks
                    values.append(found)
                elif embedder := plan.embedder:
                    values += fetch(
                        (settings, _digest(chosen), embedder.digest, plan.network, plan.preparation, first.hounsfield),
                        partial(_embed, chosen, plan, embedder),
                    )
                    names = embedder.names
                else:
                    names = [""]
                    described.bags.append(_slices(chosen, plan))
                described.names += [prefixed(scan.modality, phase, name, marker) for marker in names]
    if plan.purpose == "study":  # from a structural scan, if there is one
        described.sketch = sketch_region(min(recognisable, key=lambda pair: pair[0])[1])
        described.origin["format"] = " and ".join(sorted({_format(scan.image or scan.fa) for scan in scans}))
    if not plan.checking and not described.bags:
        if not described.names:
            raise InputError("This is no diffusion scan. Give a 4D scan with .bval and .bvec, or fa and md columns.")
        described.values = [np.concatenate(values)]
    return described


def first_region(scan: Scan, settings: Features, preparation: Preparation) -> Region:
    return _read(scan, settings, preparation, [], "predict")[0].all()[0]


def _read(
    scan: Scan, settings: Features, preparation: Preparation, remarks: list[str], purpose: str
) -> tuple[Regions, str]:
    """With the surroundings that the features need and, unless it is only extracted, those that show where it lies."""
    looking, choice = purpose != "extract", MaskChoice(settings.mask_name, from_model=purpose == "predict")

    def around(spacing: np.ndarray) -> np.ndarray:
        return np.maximum(usual_reach(spacing) * looking, reach(settings, spacing) * (IBSI in settings.sets))

    return read_regions(scan, settings.spacing or None, remarks, choice, around, preparation.as_stored)


def rebuilt_shape(scans: tuple[Scan, ...], settings: Features, preparation: Preparation) -> dict[int, np.ndarray]:
    """The largest piece of the most finely sampled mask, through each of some degrees."""
    from secondread.features.shape.harmonics import DEGREE, expand  # slow to import

    labels = next(iter(settings.regions().values()))
    regions = [first_region(scan, settings, preparation).only(labels) for scan in scans]
    finest = min(regions, key=lambda region: region.spacing.prod())
    expansion = expand(finest.pieces()[0][0], finest.spacing, finest.shear)
    return {degree: expansion.rebuilt(degree) for degree in (1, 2, 4, 8, 16, DEGREE)}


def _format(path: Path | None) -> str:
    return (
        Path(path.name.lower().removesuffix(".gz")).suffix
        if path and path.is_file() and is_volume_file(path)
        else "slices"
    )


def _require_values(regions: Regions) -> None:
    for region in regions.all():
        if not np.isfinite(region.voxels).all():
            region.values()  # which refuses them inside the mask
        if (count := int(np.count_nonzero(region.labels))) < FEWEST_VOXELS:
            raise InputError(f"The mask marks only {counted(count, 'voxel')}: too small. Draw the whole region.")


def _digest(regions: Regions) -> str:
    """Of the voxels themselves, so that it holds for any format."""
    digest = xxhash.xxh3_128(repr(list(regions.maps)).encode())
    for region in regions.all():
        grid = (
            region.labels.shape,
            region.spacing.tolist(),
            region.slice_axis,
            region.whole,
            region.corner,
            region.shear,
        )
        digest.update(repr(grid).encode())
        for array in (region.labels, region.voxels, *(regions.gradients or ())):
            digest.update(np.ascontiguousarray(array.T).data)
    return digest.hexdigest()


def _slices(regions: Regions, plan: Plan) -> np.ndarray:
    region, values = textured(regions, plan.features)
    network = plan.network
    window = network.window or (plan.preparation.ct_window if region.hounsfield else ())
    return masked_slices(region, values, window or None, network.slices, network.size, network.side)


def _embed(regions: Regions, plan: Plan, embedder: Embedder) -> list[np.ndarray]:
    return [pooled([embedder(picture) for picture in _slices(regions, plan)])]


def _compute(kind: str, regions: Regions, settings: Features) -> list[np.ndarray]:
    remarks: list[str] = []
    found = resolve_name(f"secondread.features.{VOLUME_SETS[kind].function}")(regions, settings, remarks)
    values = np.array(list(found.values()), np.float64)
    if not np.isfinite(values).all():
        raise InputError("The values inside the mask are too extreme to describe. Rescale the image.")
    return [values, np.frombuffer(orjson.dumps([list(found), remarks]), np.uint8)]
