"""Chromium is started with its own sandbox, except as root, where it cannot be."""

import os
import sys
from pathlib import Path

import pytest

import townhall
from tests.support import people, run

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script")


def start_as(user, monkeypatch, complaint=""):
    """Run a usability test on a stand-in for Chromium, which notes its flags and gives up."""
    program = Path("chromium").resolve()
    program.write_text(f"#!/bin/sh\necho \"$@\" > '{program}.flags'\necho '{complaint}' >&2\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    monkeypatch.setattr(os, "geteuid", lambda: user)
    Path("site").mkdir()
    Path("site/index.html").write_text("<h1>Shop</h1>")
    results, _ = run(townhall.Usability(people=people(1), site="site", tasks=["Buy."]), "out")
    return results.summary["problem"], Path("chromium.flags").read_text().split()


@pytest.mark.parametrize(("user", "is_off"), [(1000, False), (0, True)])
def test_the_sandbox_is_off_only_for_root(monkeypatch, user, is_off):
    _, flags = start_as(user, monkeypatch)
    assert ("--no-sandbox" in flags) == is_off


def test_a_machine_that_cannot_sandbox_is_told_the_remedy(monkeypatch):
    problem, _ = start_as(1000, monkeypatch, "No usable sandbox!")
    assert "user namespaces" in problem
