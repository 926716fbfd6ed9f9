"""A checksum of an artifact's files, which is kept with the artifact in ML Metadata."""

import google_crc32c

from densepack.core import files, fingerprints

PROPERTY = "densepack_seal"  # Stored roots have it under this name.


def of(folder: str) -> str:
    """Returns a text that changes if any file below the folder is changed, added or removed."""
    tree = files.tree(folder).items()
    sums = (f"{name} {file.checksum or _of_file(files.join(folder, name))}" for name, file in tree)
    return fingerprints.digest(*sums)


def _of_file(path: str) -> str:
    # This guards against damage and not against forgery, so a CRC will do. It is much the faster.
    total = google_crc32c.Checksum()
    for chunk in files.chunks(path):
        total.update(chunk)
    return total.hexdigest().decode()
