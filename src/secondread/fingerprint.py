"""A digest of the package's own code, so that stored work never outlives a change to it."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def code_digest(*packages: str) -> str:
    """Of these packages, or of all."""
    root, digest = Path(__file__).parent, hashlib.sha256()
    for source in sorted(path for name in packages or ["."] for path in (root / name).rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()
