"""A failed write leaves the old file whole."""

import errno
import subprocess
import sys

import pytest

from gmmstudio.support.atomic import replacing
from gmmstudio.support.drafts import draft_beside
from gmmstudio.support.errors import InputError


def test_a_full_disk_keeps_the_old_file_and_leaves_no_draft(tmp_path):
    path = tmp_path / "work.gmm"
    path.write_text("old")

    def fill_the_disk():
        with replacing(path) as draft:
            draft.write_text("half")
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(InputError, match=r"work\.gmm.*No space left"):
        fill_the_disk()
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("work.gmm", "old")]


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    path = tmp_path / "private.csv"
    path.write_text("old")
    path.chmod(0o600)
    with replacing(path) as draft:
        draft.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


KILLED = """
import os, pathlib, sys
from gmmstudio.support.atomic import replacing
with replacing(pathlib.Path(sys.argv[1])) as draft:
    draft.write_text("half")
    os._exit(1)
"""


def test_the_next_write_clears_a_killed_runs_draft_and_spares_a_live_one(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, tmp_path / "a.csv"], check=False)
    (abandoned,) = tmp_path.iterdir()
    live = draft_beside(tmp_path / "b.csv")
    live.write_text("half")
    with replacing(tmp_path / "c.csv") as draft:
        draft.write_text("whole")
    assert (abandoned.exists(), live.exists()) == (False, True)
