import importlib
import sys

from densepack.core import fingerprints


def test_an_edit_reloads_the_module_and_its_importers_but_not_what_it_imports(saved, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(saved("UNITS = 4", "chain_base.py").parent)
    saved("from chain_base import UNITS\nWIDTH = 2 * UNITS", "chain_middle.py")
    saved("from chain_middle import WIDTH", "chain_top.py")
    before = fingerprints.own_code(["chain_top:build"])
    assert importlib.import_module("chain_top").WIDTH == 8
    base = sys.modules["chain_base"]

    saved("from chain_base import UNITS\nWIDTH = 3 * UNITS", "chain_middle.py")
    assert fingerprints.own_code(["chain_top:build"]) != before
    assert importlib.import_module("chain_top").WIDTH == 12
    assert sys.modules["chain_base"] is base
