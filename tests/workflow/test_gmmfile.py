import hashlib
import json
import math
import random
import resource
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

import gmmstudio
from gmmstudio import InputError
from gmmstudio.workflow.document import gmmfile
from gmmstudio.workflow.document.description import describe_document
from gmmstudio.workflow.document.gmmfile import load_document, save_document
from gmmstudio.workflow.document.packing import pack
from gmmstudio.workflow.document.sources import accept_changed, relink, source_state
from tests.workflow.files import GROUPS, points, write_table
from tests.workflow.keep_files import FOLDER

KEPT = sorted(FOLDER.parent.glob("version-[34]/*.gmm"))


@pytest.fixture
def saved(table_model, tmp_path):
    table_model.save(tmp_path / "m.gmm")
    return tmp_path / "m.gmm"


def members(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("manifest.json")), bytearray(archive.read("arrays.bin"))


def rewrite(path, manifest, arrays, *, sign=True):
    """Write a file by docs/file-formats.md alone."""
    if sign:
        signed = json.dumps(manifest["document"]).encode() + arrays
        manifest["sha256"] = hashlib.sha256(signed).hexdigest()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        archive.writestr("arrays.bin", arrays)


def view(arrays, place):
    element, shape, offset = place
    return np.ndarray(shape, np.dtype(element).newbyteorder("<"), arrays, offset)


def test_everything_comes_back(table_model, saved):
    loaded = load_document(saved)
    assert pack(loaded) == pack(replace(table_model.document, feature_names=("height", "width")))
    assert [cell.k for cell in loaded.sweep.sweep.cells] == [1, 2, 3, 4]
    assert loaded.model.mixture.means.flags.writeable  # or numba would compile again for it


def test_another_program_can_read_and_write_the_format(table_model, saved):
    manifest, arrays = members(saved)
    model = manifest["document"]["model"]
    assert np.array_equal(view(arrays, model["mixture"]["means"]), table_model.mixture.means)
    model["classes"][0]["name"] = "Ünï <b>"
    rewrite(saved, manifest, arrays)
    assert gmmstudio.load(saved).classes[0].name == "Ünï <b>"


def test_an_infinite_likelihood_survives(table_model, tmp_path):
    document = table_model.document
    diverged = replace(document, fit=replace(document.fit, log_likelihood=-math.inf))
    save_document(diverged, tmp_path / "m.gmm")
    assert load_document(tmp_path / "m.gmm").fit.log_likelihood == -math.inf


def test_a_moved_folder_opens_as_before(tmp_path):
    source = write_table(tmp_path / "old/data/a.csv")
    gmmstudio.fit(source, 3).save(tmp_path / "old/models/m.gmm")
    assert (
        members(tmp_path / "old/models/m.gmm")[0]["document"]["sources"][0]["path"]
        == "../data/a.csv"
    )
    (tmp_path / "old").rename(tmp_path / "new")
    (reference,) = load_document(tmp_path / "new/models/m.gmm").sources
    assert Path(reference.path) == tmp_path / "new/data/a.csv"
    assert source_state(reference) == "found"


def test_lost_sources_are_found_together_and_the_model_works_without_them(tmp_path):
    files = [write_table(tmp_path / "old/a.csv"), write_table(tmp_path / "old/deep/b.csv", 1)]
    gmmstudio.fit(files, 3).save(tmp_path / "m.gmm")
    shutil.move(tmp_path / "old", tmp_path / "new")
    model = gmmstudio.load(tmp_path / "m.gmm")
    assert [source_state(s) for s in model.document.sources] == ["missing", "missing"]
    assert np.array_equal(model.label(points(2)).labels, GROUPS)
    document = relink(model.document, 0, tmp_path / "new/a.csv")
    assert [source_state(s) for s in document.sources] == ["found", "found"]
    write_table(tmp_path / "new/a.csv", 5)
    assert source_state(document.sources[0]) == "changed"
    assert source_state(accept_changed(document, 0).sources[0]) == "found"


def test_a_source_on_a_server_is_looked_for_beside_the_file(saved):
    manifest, arrays = members(saved)
    manifest["document"]["sources"][0]["path"] = "//server/share/a.csv"
    rewrite(saved, manifest, arrays)
    assert gmmstudio.load(saved).sources == (saved.parent / "a.csv",)


def test_a_full_disk_leaves_the_old_file_whole(table_model, saved):
    before = saved.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot be written"):
            table_model.save(saved)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


SAVE_FOR_EVER = """
import sys, gmmstudio
model = gmmstudio.load(sys.argv[1])
while True:
    model.save(sys.argv[1])
"""


def test_a_kill_in_mid_save_leaves_the_old_file_whole(saved):
    before = pack(load_document(saved))
    with subprocess.Popen([sys.executable, "-c", SAVE_FOR_EVER, saved]) as saver:
        while not list(saved.parent.glob(".gmmstudio-*")):
            assert saver.poll() is None
        saver.kill()
    assert pack(load_document(saved)) == before


def test_cut_and_foreign_files_are_refused(saved):
    whole = saved.read_bytes()
    with zipfile.ZipFile(saved, "w") as archive:
        archive.writestr("manifest.json", '{"name": "a browser extension", "version": 3}')
    for content in (saved.read_bytes(), b"", b"\x80\x04N.", whole[:-30], whole[: len(whole) // 2]):
        saved.write_bytes(content)
        with pytest.raises(InputError, match=r"m\.gmm: is not a GMM Studio file, or it was cut"):
            load_document(saved)


def test_an_altered_file_is_refused(saved):
    manifest, arrays = members(saved)
    rewrite(saved, manifest, arrays)
    view(arrays, manifest["document"]["model"]["mixture"]["means"])[0, 0] += 1
    rewrite(saved, manifest, arrays, sign=False)
    with pytest.raises(InputError, match="altered"):
        load_document(saved)


def test_a_newer_version_asks_for_an_update(saved):
    rewrite(saved, {"format": "gmmstudio", "version": 99}, b"", sign=False)
    with pytest.raises(InputError, match=r"version 99.*Update GMM Studio"):
        load_document(saved)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [("weights", 0.9, "add up to 1"), ("means", np.nan, "finite"), ("covariances", -1, "positive")],
)
def test_invalid_parameters_are_refused(saved, name, value, cause):
    manifest, arrays = members(saved)
    view(arrays, manifest["document"]["model"]["mixture"][name])[...] = value
    rewrite(saved, manifest, arrays)
    with pytest.raises(InputError, match=cause):
        load_document(saved)


def test_an_invalid_step_of_the_replay_is_refused(saved):
    manifest, arrays = members(saved)
    fit = manifest["document"]["fit"]
    view(arrays, fit["traces"][fit["best"]]["mixtures"][-1]["covariances"])[0] = [[1, 2], [2, 1]]
    rewrite(saved, manifest, arrays)
    with pytest.raises(InputError, match="positive definite"):
        load_document(saved)


@pytest.mark.parametrize(
    "place",
    [["object", [3], 0], ["int64", [3], 0], ["float64", [2**40] * 2, 0], ["float64", [-1], 0]],
)
def test_an_array_must_be_numbers_inside_the_block(saved, place):
    manifest, arrays = members(saved)
    manifest["document"]["model"]["mixture"]["weights"] = place
    rewrite(saved, manifest, arrays)
    with pytest.raises(InputError, match=r"model\.mixture\.weights"):
        load_document(saved)


def test_an_archive_past_the_limit_is_refused(saved):
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("manifest.json", bytes(gmmfile.MAX_BYTES["manifest.json"] + 1))
    with pytest.raises(InputError, match="more than the limit of 64 MB"):
        load_document(saved)


def test_an_archive_with_a_huge_list_of_members_is_refused(saved):
    with zipfile.ZipFile(saved, "a") as archive:
        for number in range(20):
            archive.writestr(f"{number:060000}", "")
    with pytest.raises(InputError, match="is not a GMM Studio file"):
        load_document(saved)


def test_large_arrays_come_back(table_model, tmp_path):
    fit, noise = table_model.fit, np.random.default_rng(0).random(300_000)
    long = replace(fit, traces=(replace(fit.trace, log_likelihoods=noise, seconds=noise),), best=0)
    save_document(replace(table_model.document, fit=long), tmp_path / "m.gmm")
    assert np.array_equal(load_document(tmp_path / "m.gmm").fit.trace.seconds, noise)


def test_damaged_bytes_are_refused_or_change_nothing(saved):
    whole, expected, rng = saved.read_bytes(), pack(load_document(saved)), random.Random(0)
    headers = [*range(60), *range(len(whole) - 140, len(whole))]
    refused = 0
    for position in (*headers, *rng.sample(range(len(whole)), 100)):
        damaged = bytearray(whole)
        damaged[position] ^= rng.randrange(1, 256)
        saved.write_bytes(damaged)
        try:
            assert pack(load_document(saved)) == expected
        except InputError:
            refused += 1
    assert refused > 150


ODD_VALUES = [None, True, -1, 0, 1, 7, 70000, 10**30, 1e300, "nan", "inf", "", "x", [], [0], {}]


def places_in(value):
    """Each (container, key), but for the long tail of a list."""
    for key in value if isinstance(value, dict) else range(min(len(value), 3)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places_in(value[key])


def mutate(manifest, rng):
    container, key = rng.choice(list(places_in(manifest["document"])))
    if rng.random() < 0.15:
        del container[key]
    else:
        container[key] = rng.choice(ODD_VALUES)


@pytest.mark.parametrize("original", KEPT, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_rewritten_manifest_is_refused_or_can_be_described(original, tmp_path):
    rng, refused = random.Random(0), 0
    for _ in range(60):
        manifest, arrays = members(original)
        mutate(manifest, rng)
        rewrite(tmp_path / "m.gmm", manifest, arrays)
        try:
            describe_document(load_document(tmp_path / "m.gmm"))
        except InputError:
            refused += 1
    assert refused > 20
