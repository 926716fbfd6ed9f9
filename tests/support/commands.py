import csv
import io
import json
import sys
from dataclasses import dataclass
from pathlib import Path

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
