"""What flatcart asks of Numba's private parts. After an upgrade of Numba, read these first."""

import ast
import gc
import importlib.util
import signal
from pathlib import Path

import numba
import pytest
from numba import types
from numba.core import event

from flatcart._engine.jit import decorators, internals
from flatcart._engine.jit.decorators import kernel
from flatcart._engine.jit.internals import pipeline
from flatcart._engine.jit.internals.pipeline import DialectCompiler

ENGINE = Path(internals.__file__).parents[2]
PUBLIC = {"numba", "numba.extending"}
PUBLIC_NAMES = {"extending", "from_dtype", "get_num_threads", "prange", "threading_layer", "types"}


def private_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [alias.name for alias in node.names]
            for module in names if isinstance(node, ast.Import) else [node.module]:
                if module.startswith(("numba", "llvmlite")) and module not in PUBLIC:
                    yield module
            if getattr(node, "module", None) == "numba":
                yield from set(names) - PUBLIC_NAMES
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            is_private = node.value.id == "numba" and node.attr not in PUBLIC_NAMES
            if is_private or node.value.id in ("context", "unboxing"):
                yield ast.unparse(node)


def test_only_one_folder_uses_private_names():
    users = {path.parent.name for path in ENGINE.parent.rglob("*.py") if any(private_names(path))}
    assert users == {"internals"}


class Memory:
    payload = None

    def load(self):
        return self.payload

    def save(self, payload):
        self.payload = payload


def plus_one(number):
    return number + 1


def plus_two(number):
    return number + 2


SIGNATURE = types.int64(types.int64)


@pytest.mark.parametrize("from_python", [True, False])
def test_machine_code_is_saved_loaded_and_called_by_address(from_python):
    memory = Memory()
    internals.MachineCode(plus_one, SIGNATURE, memory, from_python, threaded=False)
    loaded = internals.MachineCode(plus_two, SIGNATURE, memory, from_python, threaded=False)

    class Pointer:
        _numba_type_ = internals.declare_call_by_address(lambda number: None, SIGNATURE)

    call = Pointer()
    assert numba.njit(lambda address: call(address, 1))(loaded.address) == 2
    assert not from_python or loaded.entry_point(1) == 2


@pytest.mark.parametrize("inline", [True, False])
def test_a_function_is_linked_into_its_caller(inline):
    class Linked:
        with internals.compiler_lock:
            _numba_type_ = internals.compile_for_linking(lambda a: 3 * a, SIGNATURE, inline)

    triple = Linked()
    assert numba.njit(lambda: triple(a=5))() == 15


def test_the_passes_that_are_left_out_are_numbas_own(monkeypatch):
    needless = DialectCompiler._NEEDLESS_PASSES

    def passes_run():
        with event.install_recorder("numba:run_pass") as passes:
            internals.MachineCode(plus_one, SIGNATURE, Memory(), True, threaded=False)
        return {run.data["name"].split()[0] for _, run in passes.buffer}

    fewer = passes_run()
    monkeypatch.setattr(DialectCompiler, "_NEEDLESS_PASSES", ())
    assert passes_run() - fewer == set(needless)


@pytest.mark.skipif(numba.version_info.short < (0, 62), reason="LLVM is left as Numba sets it")
@pytest.mark.parametrize("folder", ["histogram", "predict"])
def test_only_predictions_unroll_loops_and_optimise_their_doors(folder):
    source = "def mix(n):\n    for i in range(n):\n        n = (n * n) ^ i\n    return n"
    exec(source, module := {"__name__": f"flatcart._engine.{folder}"})
    code = internals.MachineCode(module["mix"], SIGNATURE, Memory(), True, threaded=False)
    assert code.entry_point(3) == 6402
    text = code._dispatcher.inspect_llvm(SIGNATURE.args)
    assert ("optnone" in text) == ("unroll.runtime.disable" in text) == (folder != "predict")


def test_efforts_are_set_for_files_and_folders_that_exist():
    assert all(importlib.util.find_spec(prefix) for prefix in pipeline._EFFORTS if prefix)


@pytest.mark.parametrize("folder", ["histogram", "presorted"])
def test_a_lightly_optimised_helper_is_hidden_from_other_kernels(folder):
    module = {"__name__": f"flatcart._engine.{folder}"}
    too_long_to_inline = "    n = (n * n + 1) >> 3 & 1023\n" * 60
    exec(f"def long_series(n):\n{too_long_to_inline}    return n", module)
    long_series = module["long_series"]

    class Linked:
        with internals.compiler_lock:
            _numba_type_ = internals.compile_for_linking(long_series, SIGNATURE, False)

    module["series"] = Linked()
    exec("def twice(n):\n    return series(n) + series(n + 1)", module)
    code = internals.MachineCode(module["twice"], SIGNATURE, Memory(), True, threaded=False)
    assert code.entry_point(0) == long_series(0) + long_series(1)
    lines = code._dispatcher.inspect_llvm(SIGNATURE.args).splitlines()
    [definition] = [line for line in lines if line.startswith("define") and "long_series" in line]
    assert ("private" in definition) == (folder == "histogram")


@pytest.mark.parametrize("was_enabled", [True, False])
def test_the_collector_rests_while_a_kernel_compiles_even_in_vain(monkeypatch, was_enabled):
    def fail(*_):
        raise MemoryError(f"collecting: {gc.isenabled()}")

    def seven() -> int:
        return 7

    monkeypatch.setattr(internals, "MachineCode", fail)
    monkeypatch.setattr(decorators, "_KERNELS", [])
    if not was_enabled:
        gc.disable()
    with pytest.raises(MemoryError, match="collecting: False"):
        kernel(seven)()
    is_enabled = gc.isenabled()
    gc.enable()
    assert is_enabled == was_enabled


def test_what_is_read_of_numbas_state():
    assert 1 <= internals.allowed_threads() <= numba.config.NUMBA_NUM_THREADS
    assert [type(part) for part in internals.processor()] == [str, str, str]
    assert "numba" in internals.personal_cache_folder()
    with internals.compiler_lock, internals.compiler_lock:  # fork hooks take it while it is held
        assert internals.compiler_lock.is_locked()


@pytest.mark.usefixtures("hearing_ctrl_c")
def test_ctrl_c_waits_until_llvm_is_done_with_a_kernel(monkeypatch):
    @kernel
    def seven() -> int:
        return 7

    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        made.append(machine_code(*arguments))

    made, machine_code = [], internals.MachineCode
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(internals, "MachineCode", interrupted)
        seven()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert made and seven() == 7
