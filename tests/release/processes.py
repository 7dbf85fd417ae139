"""Running a scenario in a Python process of its own."""

import contextlib
import os
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def run(*arguments, prefix=(), cwd=None, timeout=400, **variables):
    """Run Python with these environment variables, expect success, and return what it printed."""
    with subprocess.Popen(
        [*prefix, sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        start_new_session=True,
    ) as process:
        try:
            output, errors = process.communicate(timeout=timeout)
        finally:
            with contextlib.suppress(AttributeError, OSError):  # a hung fork must not outlive us
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
    assert process.returncode == 0, errors
    return output.strip()


def run_scenario(script, *arguments, **options):
    """Call the function that `arguments` name, in a script beside this one."""
    return run(Path(__file__).with_name(f"{script}_scenarios.py"), *arguments, **options)


@cache
def fill_the_cache():
    run("-c", "import flatcart; flatcart.warmup()", timeout=1200)
