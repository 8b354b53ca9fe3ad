"""Compiling: what is done ahead, and the cache on disk."""

import errno
import runpy
import subprocess
import sys

import numpy as np
import pytest

from gmmstudio.cli.terminal import watching
from gmmstudio.mixture.family import Family
from gmmstudio.mixture.kernel import ahead
from gmmstudio.mixture.search.fit import fit_mixture
from gmmstudio.support import compiler, first_compile, jit


def test_a_fit_needs_no_other_signature_than_those_compiled_ahead():
    ahead.compile_fit()
    ahead.compile_search()
    points = np.random.default_rng(0).lognormal(size=(100, 3))
    for covariance in ("full", "spherical", "EII", "VEE", "VVE"):
        fit_mixture(points, 2, covariance, family=Family(distribution="t", transform="power"))
    modules = ahead.terms, ahead.starts, ahead.quasi_newton, ahead.constrained_steps
    kernels = (each for module in modules for each in vars(module).values())
    counts = {len(each.dispatcher.signatures) for each in kernels if isinstance(each, jit.Kernel)}
    assert counts <= {0, 1}


def test_the_compiler_loads_only_when_a_kernel_runs():
    code = "import sys, gmmstudio.mixture.search.models; sys.exit('llvmlite' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture
def new_run(tmp_path, monkeypatch):
    """Calls a small kernel as a new process would; returns its result, and if it was cached."""
    source = tmp_path / "doubling.py"
    source.write_text("def double(x):\n    return 2 * x\n")
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))

    def run():
        kernel = jit.compiled(runpy.run_path(str(source), run_name=__name__)["double"])
        return kernel(21), bool(kernel.dispatcher.stats.cache_hits)

    return run


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", ["emptied", "cut short", "partly zeroed"])
def test_a_damaged_cache_is_rebuilt(new_run, tmp_path, ending, damage):
    new_run()
    (path,) = tmp_path.rglob(f"*.{ending}")
    whole = path.read_bytes()
    part = len(whole) // 8
    zeroed = whole[:part] + bytes(part) + whole[2 * part :]
    path.write_bytes({"emptied": b"", "cut short": whole[:-part], "partly zeroed": zeroed}[damage])
    assert [new_run(), new_run()] == [(42, False), (42, True)]


def test_a_full_disk_costs_only_the_cache(new_run, tmp_path, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    new_run()
    (tmp_path / "doubling.py").write_text("def double(x):\n    return 3 * x  # edited\n")
    with monkeypatch.context() as full:  # the small index still fits, and names the older code
        full.setattr(compiler.IndexDataCacheFile, "_save_data", no_room)
        assert new_run() == (63, False)
    assert [new_run(), new_run()] == [(63, False), (63, True)]


def test_hosts_with_different_vector_widths_share_no_code(new_run, monkeypatch):
    new_run()
    with monkeypatch.context() as other_host:
        other_host.setattr(compiler, "REGISTER_DOUBLES", 2 * compiler.REGISTER_DOUBLES)
        assert new_run() == (42, False)
    assert new_run() == (42, True)


def test_an_edit_to_lanes_outdates_kernels_in_other_folders(new_run, tmp_path, monkeypatch):
    lanes = (compiler._KERNEL / "simd.py").read_bytes()
    new_run()
    for name, text, cached in (("same", lanes, True), ("edited", lanes + b"WIDE = 8", False)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "simd.py").write_bytes(text)
        monkeypatch.setattr(compiler, "_KERNEL", tmp_path / name)
        assert new_run() == (42, cached)


def test_only_the_running_command_announces_the_compiler(capsys, monkeypatch):
    monkeypatch.setattr(first_compile, "_waiting", {})
    monkeypatch.setattr(first_compile, "compile_ahead", lambda: None)
    with watching():
        pass
    with watching():
        first_compile.cache_missed()
    assert capsys.readouterr().err.splitlines() == [first_compile.NOTICE]
