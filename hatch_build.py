"""Stops an install that cannot work at once, and says why. A resolver would search for minutes."""

import os
import platform
import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def obstacle(machine: str, glibc: str, python: tuple[int, ...], is_pip: bool) -> str | None:
    """Says why TFX cannot be installed, if it cannot."""
    if machine == "Darwin-arm64":
        return None
    if machine != "Linux-x86_64" or not glibc:
        return (
            f"TFX has no wheels for {machine}{' without glibc' * machine.startswith('Linux-x86')}. "
            "Use x86-64 Debian or Ubuntu (on Windows, in WSL 2), or a Mac with Apple silicon."
        )
    if int(glibc.split(".")[1]) < 39 and (python != (3, 11) or is_pip):
        return (
            f"With glibc {glibc} only TFX 1.16 can be had, which needs Python 3.11, and which pip "
            "refuses there. Run `uv venv --python 3.11`, and then `uv pip install`."
        )
    return None


class Check(BuildHookInterface):
    """Hatchling runs this before it builds."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        machine = f"{platform.system()}-{platform.machine()}"
        is_pip = "PIP_BUILD_TRACKER" in os.environ
        if reason := obstacle(machine, platform.libc_ver()[1], sys.version_info[:2], is_pip):
            sys.exit(f"densepack cannot be installed here. {reason}")
