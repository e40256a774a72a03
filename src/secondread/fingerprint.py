"""A digest of the package's own code, so that stored work never outlives a change to it."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def code_digest() -> str:
    digest = hashlib.sha256()
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()
