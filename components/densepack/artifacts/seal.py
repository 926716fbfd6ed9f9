"""A checksum of an artifact's files, which is kept with the artifact in ML Metadata."""

import google_crc32c

from densepack.core import files, fingerprints

PROPERTY = "densepack_seal"


def of(folder: str) -> str:
    """Returns a text that changes if any file below the folder is changed, added or removed."""
    names = files.tree(folder)
    return fingerprints.digest(*(f"{name} {_checksum(files.join(folder, name))}" for name in names))


def _checksum(path: str) -> str:
    if files.is_url(path):
        return files.checksum(path)
    # This guards against damage and not against forgery, so a CRC will do. It is much the faster.
    total = google_crc32c.Checksum()
    for chunk in files.chunks(path):
        total.update(chunk)
    return total.hexdigest().decode()
