import contextlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from processes import fill_the_cache, linux_only, run, run_scenario

import flatcart

pytestmark = pytest.mark.slow
start = partial(run_scenario, "startup")

CALLEE = """
from flatcart._engine.jit.decorators import helper

@helper
def number() -> int:
    return {}
"""
CALLER = """
from flatcart._engine.callee import number
from flatcart._engine.jit.decorators import kernel

@kernel
def call() -> int:
    return number()
"""


@pytest.fixture
def install(tmp_path):
    """A copy of the package with a cold cache, and the variables that select it."""
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(flatcart.__file__).parent, tmp_path / "site/flatcart", ignore=skipped)
    (tmp_path / "home").mkdir()
    yield {
        "PYTHONPATH": tmp_path / "site",
        "HOME": tmp_path / "home",
        "XDG_CACHE_HOME": tmp_path / "home",
        "NUMBA_CACHE_DIR": "",
    }
    for folder, *_ in os.walk(tmp_path):
        os.chmod(folder, 0o755)


def make_read_only(top):
    """Returns the command prefix under which that holds for root too."""
    for folder, *_ in os.walk(top):
        os.chmod(folder, 0o555)
    return ["setpriv", "--bounding-set", "-dac_override"] if os.geteuid() == 0 else []


def test_importing_compiles_nothing_and_needs_nothing_optional(tmp_path):
    assert start("only_import", NUMBA_CACHE_DIR=tmp_path) == "compiled nothing"
    assert not list(tmp_path.iterdir())


def test_warmup_leaves_nothing_to_compile():
    fill_the_cache()
    assert start("everything_after_warmup") == "compiled nothing"


def test_eight_processes_on_one_cold_cache(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        assert "compiled" in list(pool.map(partial(start, NUMBA_CACHE_DIR=tmp_path), ["fit"] * 8))
    assert start("fit", NUMBA_CACHE_DIR=tmp_path) == "compiled nothing"
    assert not list(tmp_path.rglob("*.tmp"))


@linux_only
def test_a_cache_filled_before_the_install_became_read_only_is_used(install, tmp_path):
    assert start("predict", **install) == "compiled"
    prefix = make_read_only(tmp_path)
    assert start("read_only", "predict", prefix=prefix, **install) == "compiled nothing"


@linux_only
def test_a_read_only_install_caches_in_the_home_folder(install, tmp_path):
    prefix = make_read_only(tmp_path / "site")
    assert start("read_only", "predict", prefix=prefix, **install) == "compiled"
    assert start("read_only", "predict", prefix=prefix, **install) == "compiled nothing"


@linux_only
def test_with_nowhere_to_write(install, tmp_path):
    assert start("read_only", "fit", prefix=make_read_only(tmp_path), **install) == "compiled"


DAMAGE = {
    "cut off": lambda content: content[:1000],
    "zeros": lambda content: content[:2048] + bytes(512) + content[2560:],
    "one bit": lambda content: content[:-900] + bytes([content[-900] ^ 1]) + content[-899:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_file_is_replaced(tmp_path, damage):
    start("predict", NUMBA_CACHE_DIR=tmp_path)
    [path] = tmp_path.rglob("walk_dense.*.nbc")
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert start("predict", NUMBA_CACHE_DIR=tmp_path) == "compiled"
    assert start("predict", NUMBA_CACHE_DIR=tmp_path) == "compiled nothing"


def test_an_upgrade_of_a_callee_is_never_served_stale(install, tmp_path):
    engine = tmp_path / "site/flatcart/_engine"
    (engine / "caller.py").write_text(CALLER)
    for version in "1", "22":
        (engine / "callee.py").write_text(CALLEE.format(version))
        script = "from flatcart._engine.caller import call; print(call())"
        assert run("-c", script, **install) == version
    assert len(list(engine.rglob("call.*.nbc"))) == 2


@pytest.mark.parametrize("scenario", ["fit", "predict"])
def test_disabling_the_jit_is_refused_clearly(scenario):
    with pytest.raises(AssertionError, match="RuntimeError: flatcart cannot run while NUMBA_DIS"):
        start(scenario, NUMBA_DISABLE_JIT=1)


def stderr_of(scenario, cache, open_stream):
    """The lines that a scenario writes to a terminal or a pipe, and whether it compiled."""
    reader, writer = open_stream()
    compiled = subprocess.check_output(
        [sys.executable, Path(__file__).with_name("startup_scenarios.py"), *scenario],
        stderr=writer,
        env=os.environ | {"NUMBA_CACHE_DIR": str(cache)},
    )
    os.close(writer)
    written = b""
    with open(reader, "rb", buffering=0) as stream, contextlib.suppress(OSError):
        written = stream.read(10_000)  # an empty terminal raises
    return written.decode().splitlines(), compiled.strip() == b"compiled"


@linux_only
def test_a_terminal_is_told_once_of_compiling_and_never_of_the_cache(tmp_path):
    [line], compiled = stderr_of(["two_kernels"], tmp_path, os.openpty)
    assert compiled and line.startswith("flatcart: compiling")
    assert stderr_of(["two_kernels"], tmp_path, os.openpty) == ([], False)


def test_a_pipe_is_told_nothing(tmp_path):
    assert stderr_of(["two_kernels"], tmp_path, os.pipe) == ([], True)


@linux_only
@pytest.mark.parametrize("how", ["warmup", "no stderr", "closed stderr"])
def test_compiling_in_silence_at_a_terminal(tmp_path, how):
    assert stderr_of(["two_kernels", how], tmp_path, os.openpty) == ([], True)
