import csv
import io
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from densepack_pipelines import load_config

DENSEPACK = [sys.executable, "-m", "densepack_pipelines"]


@dataclass
class Result:
    status: int
    out: str
    err: str

    def ok(self):
        assert self.status == 0, self.err
        return self

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.ok().out)))


def read_json(path):
    return json.loads(Path(path).read_text())


def cached_steps(root):
    return {
        name for name, step in read_json(root / "summary.json")["steps"].items() if step["cached"]
    }


def served(root):
    return sorted((root / "serving").glob("*"))


def started(cli, tmp_path, path, *given):
    """Runs `init`, and once more with the flags that it asks for. Returns all that was said."""
    config, said = tmp_path / "new.yaml", ""
    if (result := cli("init", path, "-o", config, *given)).status:
        said = " ".join(result.err.split())
        flags = [f"--set={setting}" for setting in re.findall(r"--set (data\S+)", said)]
        result = cli("init", path, "-o", config, *given, *flags)
    checked = cli("check", config).ok()
    return load_config(config), said + " ".join(
        (result.out + result.err + checked.out + checked.err).split()
    )
