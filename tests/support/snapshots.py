"""Lets many tests start from one slow set-up, in any order."""

import shutil


class Snapshot:
    """Makes a folder once, and afterwards puts it back as it was, at the same path."""

    def __init__(self, folder):
        self.folder, self._copy, self._made = folder / "live", folder / "copy", None

    def restored(self, make):
        """Returns what `make(folder)` returned."""
        shutil.rmtree(self.folder, ignore_errors=True)
        if self._copy.exists():
            shutil.copytree(self._copy, self.folder)
        else:
            self.folder.mkdir()
            self._made = make(self.folder)
            shutil.copytree(self.folder, self._copy)
        return self._made
