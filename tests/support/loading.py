"""Spares the tests the time that it takes to load the same SavedModel again."""

import hashlib
from pathlib import Path

from cachetools import LRUCache, cached

from densepack._upstream.tensorflow_c import SavedModel


def remembering():
    """Returns the real loader, which loads anew only if a byte of what it reads is different."""
    return cached(LRUCache(4), key=_digests)(lambda folder: SavedModel(folder))


def _digests(folder):
    patterns = "saved_model.pb", "variables/*", "assets/*"
    paths = sorted(path for pattern in patterns for path in Path(folder).glob(pattern))
    return tuple((path.name, hashlib.sha1(path.read_bytes()).digest()) for path in paths)
