import os
from pathlib import Path

import pytest

from gmmstudio import InputError
from gmmstudio.workflow.inputs import Found, check_readable, find_inputs, kind_name_for
from gmmstudio.workflow.outputs import plan_outputs


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def scanned(folder, kind="image", **options):
    return [found.relative.as_posix() for found in find_inputs([folder], kind, **options)]


def test_a_scan_skips_out_hidden_files_our_outputs_and_other_kinds(tmp_path):
    touch(
        tmp_path, "b.JPG", "a.png", "deep/c.v2.tif", "mask.png", "out/d.png", ".e.png", ".git/f.png"
    )
    touch(tmp_path, "a.mask.png", "a.strokes.png", "a.class2.mask.png", "g.wav", "notes.txt")
    assert scanned(tmp_path, skip=tmp_path / "out") == [
        "a.png",
        "b.JPG",
        "deep/c.v2.tif",
        "mask.png",
    ]


def test_a_folder_can_be_its_own_out(tmp_path):
    touch(tmp_path, "a.png", "a.mask.png")
    assert scanned(tmp_path, skip=tmp_path) == ["a.png"]


def test_a_scan_for_tables_skips_those_that_we_write(tmp_path):
    touch(tmp_path, "a.csv", "a.clusters.csv", "b.measurements.csv", "~$c.xlsx", "own/summary.csv")
    (tmp_path / "summary.csv").write_text("file,status,message,1 Sky: share\n")
    assert scanned(tmp_path, "table") == ["a.csv", "own/summary.csv"]


def test_links_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "in/a.png", "elsewhere/b.png")
    (tmp_path / "in/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "in")
    (tmp_path / "in/up").symlink_to(tmp_path)
    assert scanned(tmp_path / "in") == ["a.png", "linked/b.png"]


def test_a_file_named_twice_counts_once(tmp_path):
    touch(tmp_path, "a.png")
    assert len(find_inputs([tmp_path / "a.png", tmp_path, tmp_path / "x/../a.png"], "image")) == 1


def test_a_folder_is_of_the_kind_that_it_mostly_holds(tmp_path):
    touch(tmp_path, "a.wav", "b.flac", "speakers.csv", "a.units.csv", "b.units.csv")
    assert kind_name_for([tmp_path]) == "speech"
    with pytest.raises(InputError, match="holds no images"):
        find_inputs([tmp_path], "image")


def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.png")
    with pytest.raises(InputError, match="not a regular file"):
        check_readable(tmp_path / "a.png")


def planned(*paths):
    found = [Found(Path(path), Path(Path(path).name)) for path in paths]
    return [stem.as_posix() for stem in plan_outputs(found, Path("out")).values()]


def test_inputs_that_would_share_a_name_are_told_apart():
    assert planned("a.png", "b.v2.png") == ["out/a", "out/b.v2"]
    assert planned("a.png", "A.jpg", "b.png") == ["out/a.png", "out/A.jpg", "out/b"]
    assert planned("ann/a.wav", "bob/a.wav") == ["out/ann/a", "out/bob/a"]


@pytest.mark.parametrize("paths", [("x/day/a.png", "y/day/a.png"), ("a.png", "A.png")])
def test_inputs_that_cannot_be_told_apart_are_refused(paths):
    with pytest.raises(InputError, match="would be written to the same file"):
        planned(*paths)
