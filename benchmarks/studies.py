"""A whole study from the command line, beside the same steps and budget in the usual libraries."""

import json

from timing import (
    FILM_CLASSES,
    FILMS,
    HERE,
    PEER_PYTHON,
    SECONDREAD,
    duration,
    head,
    main,
    measure,
    ratio,
    remark,
    row,
    size,
)

from secondread.cohort.bulb_phantoms import write_bulb_phantoms


def _against_the_peer(folder, recipe, sheet, classes):
    command = [*SECONDREAD, "run", sheet, "--recipe", recipe, "--classes", classes, "--quiet", "--out", folder]
    caches = {"SECONDREAD_CACHE": folder / "cache", "NUMBA_CACHE_DIR": folder / "kernels"}
    first, again = measure(command, **caches), measure(command, **caches)
    accuracy = json.loads((folder / "results.json").read_text())["metrics"]["accuracy"]["value"]
    peer = [PEER_PYTHON, HERE / f"peer_{recipe}.py", sheet, folder / "recipe.toml"]
    if recipe == "anosmia":
        peer.append(folder / "features.csv")
        measure([*SECONDREAD, "extract", sheet, "--features", recipe, "--quiet", "--out", peer[-1]], **caches)
    theirs = measure(peer)
    remark(theirs.output)
    head("First use", "Again, all cached", "Peak memory", "Peer", "Ratio, first use", "Our accuracy", "The peer's")
    ours = duration(first.seconds), duration(again.seconds), size(first.megabytes)
    scores = f"{accuracy:.3f}", f"{json.loads(theirs.output)['accuracy']:.3f}"
    row(*ours, duration(theirs.seconds), f"**{ratio(theirs.seconds, first.seconds)}**", *scores)


def acos(folder):
    _against_the_peer(folder, "acos", FILMS, FILM_CLASSES)


def anosmia(folder):
    _against_the_peer(folder, "anosmia", write_bulb_phantoms(folder / "phantoms"), "Normal,Mild,Severe")


if __name__ == "__main__":
    main(acos, anosmia)
