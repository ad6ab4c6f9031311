"""Compiled code is cached on disk, but the cache is never stale and never causes a failure."""

import gc
import os
import shutil
import subprocess
import sys
import time

import numba
import pytest

from qevo._core.jit import CACHE_LIFETIME, PACKAGE, JitFunction
from qevo._core.rng import create_stream

SCRIPT = """
from qevo.qlde import rooms
print(rooms.learn([[8.0]], steps=1, alpha=0.5, gamma=0).item())
"""


@pytest.fixture
def package(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__", "companion")
    return shutil.copytree(PACKAGE, tmp_path / "qevo", ignore=ignored)


def run_script(package, **variables):
    """Return the Q-value that compiled code learns, and the script's stderr."""
    environment = os.environ | {"NUMBA_CACHE_DIR": "", "QEVO_QUIET": ""} | variables
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        cwd=package.parent,
        env=environment,
        capture_output=True,
        text=True,
        check=True,
    )
    return float(result.stdout), result.stderr


def test_edit_to_callee_invalidates_cache(package):
    value, stderr = run_script(package)
    assert value == 4
    assert "compiling" in stderr
    assert run_script(package) == (4, "")
    callee = package / "_core/q_learning.py"
    source = callee.read_text("utf-8")
    callee.write_text(source.replace("(reward + ", "(3 * reward + "), "utf-8")
    assert run_script(package, QEVO_QUIET="1") == (12, "")


def test_corrupt_cache_is_replaced(package):
    run_script(package)
    for pattern in ("*.nbi", "*.nbc"):
        (file,) = package.rglob(pattern)
        file.write_bytes(file.read_bytes()[:10])
        assert run_script(package)[0] == 4
        assert run_script(package) == (4, "")


def test_compilation_evicts_only_unused_caches(package, tmp_path):
    def set_age(directory, seconds):
        directory.mkdir(exist_ok=True)
        os.utime(directory, (time.time() - seconds,) * 2)

    cache = tmp_path / "cache"
    run_script(package, NUMBA_CACHE_DIR=str(cache))
    (used,) = cache.iterdir()
    unused, recent = cache / "qevo-0123456789ab", cache / "qevo-ba9876543210"
    unrelated = cache / "qevo-out"
    for directory in (used, unused, unrelated):
        set_age(directory, CACHE_LIFETIME + 60)
    set_age(recent, CACHE_LIFETIME - 3600)
    assert run_script(package, NUMBA_CACHE_DIR=str(cache)) == (4, "")
    with (package / "_core/q_learning.py").open("a") as file:
        file.write("# another version\n")
    run_script(package, NUMBA_CACHE_DIR=str(cache))
    assert not unused.exists()
    assert {used, recent, unrelated} < set(cache.iterdir())


def test_unwritable_cache_directory_gives_notice(package, tmp_path):
    file = tmp_path / "a file"
    file.touch()
    unwritable = str(file / "directory")
    value, stderr = run_script(
        package, NUMBA_CACHE_DIR=unwritable, XDG_CACHE_HOME=unwritable
    )
    assert value == 4
    assert "set NUMBA_CACHE_DIR" in stderr
    assert not list(package.rglob("*.nbi"))


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
@pytest.mark.parametrize("enabled", [False, True])
def test_garbage_collector_is_restored_after_failed_compilation(enabled):
    if not enabled:
        gc.disable()
    try:
        with pytest.raises(numba.TypingError):
            JitFunction(lambda x: x.no_such_field)(1.0)
        assert gc.isenabled() == enabled
    finally:
        gc.enable()


def test_stream_is_splitmix64():
    rng = create_stream(1234567)  # the reference implementation's first outputs
    assert [rng.next_bits(), rng.next_bits()] == [
        6457827717110365317,
        3203168211198807973,
    ]
