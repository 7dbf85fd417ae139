import gc
import itertools
import signal
import sys
import threading
import time
import traceback
from collections import Counter

import pytest

from flatcart._engine import Team

MUCH, VAST = 1e7, 1e12  # work that this thread joins in, and work that it only waits for


@pytest.fixture
def _eager_switching():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(before)


@pytest.mark.usefixtures("_eager_switching")
@pytest.mark.parametrize("work", [0, MUCH, VAST])
def test_each_item_runs_once_and_results_keep_their_order(work):
    seen = []
    with Team(6) as team:
        results = team.map(lambda item: seen.append(item) or -item, range(20_000), work)
    assert results == [-item for item in range(20_000)]
    assert set(Counter(seen).values()) == {1}


@pytest.mark.parametrize("work", [MUCH, VAST])
@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_no_thread_outlives_an_error(work, error):
    before, n_running = threading.active_count(), []

    def task(item):
        if item == 3:
            raise error
        n_running.append(1)
        threading.Event().wait(0.01)
        n_running.pop()

    with pytest.raises(error), Team(4) as team:
        team.map(task, range(1000), work)
    assert not n_running and threading.active_count() == before


@pytest.mark.parametrize("work", [MUCH, VAST])
def test_work_is_done_where_no_thread_can_start(work, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    with Team(4) as team:
        assert team.map(abs, [-1, -2, -3], work) == [1, 2, 3]


def press_ctrl_c_at(moment, team, work):
    """Use the team. Returns the functions that Ctrl-C struck in, and whether it was raised."""
    moments, functions = itertools.count(), []

    def press(frame, event, _):
        # Python hears a signal as a function begins, and as a built-in returns.
        if event in ("call", "c_return") and next(moments) == moment:
            functions.extend(caller.f_code.co_qualname for caller, _ in traceback.walk_stack(frame))
            signal.raise_signal(signal.SIGINT)

    gc.disable()  # Python drops what a finalizer raises
    try:
        sys.setprofile(press)
        with team:
            team.map(abs, range(3), work)
    except KeyboardInterrupt:
        return functions, True
    finally:
        sys.setprofile(None)
        gc.enable()
    return functions, False


@pytest.mark.usefixtures("hearing_ctrl_c")
@pytest.mark.parametrize("work", [MUCH, VAST])
def test_ctrl_c_at_any_moment_is_raised_and_leaves_no_thread_at_work(work):
    struck = set()
    for moment in itertools.count():
        team, before = Team(2), threading.enumerate()
        functions, raised = press_ctrl_c_at(moment, team, work)
        if not functions:
            break
        assert raised, functions
        struck.update(functions)
        left = [t for t in threading.enumerate() if t.name == "flatcart" and t not in before]
        if "Team.__exit__" in functions:  # by then they are idle, and must not keep Python alive
            assert all(thread.daemon for thread in left)
            team.__exit__(None)
            while set(left) & set(threading.enumerate()):  # an interrupted `join` waits no more
                time.sleep(0.001)
        else:
            assert not left, functions
    assert {"Thread.start", "Team.share", "Team.__exit__"} <= struck
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.usefixtures("hearing_ctrl_c")
def test_a_second_ctrl_c_abandons_no_thread_at_work(monkeypatch):
    joining, finished, join = threading.Event(), [], threading.Thread.join

    def press_again(thread):
        signal.raise_signal(signal.SIGINT)
        joining.set()
        join(thread)

    def task(_):
        signal.raise_signal(signal.SIGINT)
        finished.append(joining.wait(10))

    monkeypatch.setattr(threading.Thread, "join", press_again)
    with pytest.raises(KeyboardInterrupt), Team(1) as team:
        team.map(task, [0], VAST)
    assert finished == [True]
