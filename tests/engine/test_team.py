import sys
import threading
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
