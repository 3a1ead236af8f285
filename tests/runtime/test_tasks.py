import threading
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import pytest

from hgm.errors import HGMError, InputError
from hgm.runtime.tasks import run_tasks


@pytest.fixture(params=["caller", "background", "threads", "executor"])
def how(request):
    with ThreadPoolExecutor(2) as pool:
        workers = {"threads": 3, "executor": pool}.get(request.param, 1)
        yield {"workers": workers, "background": request.param == "background"}


def test_results_come_in_order_and_progress_adds_up(how):
    def square(number, monitor):
        monitor.advance(0.25)
        time.sleep(0.01 * (number == 0))
        return number**2

    done = []
    assert list(run_tasks(square, range(5), advance=done.append, sizes=[1, 2, 3, 4, 5], **how)) == [0, 1, 4, 9, 16]
    assert sum(done) == 15


def test_progress_shows_while_a_task_runs(how):
    shown = threading.Event()

    def task(_, monitor):
        monitor.advance(0.5)
        return shown.wait(30)

    assert list(run_tasks(task, [0], advance=lambda done: done == 0.5 and shown.set(), **how)) == [True]


def test_an_error_stops_the_other_tasks(how):
    def task(number, monitor):
        while number:
            monitor.advance(0)
        raise InputError("the first task")

    with pytest.raises(InputError, match="the first task"):
        list(run_tasks(task, range(9), **how))


def test_a_cancelled_future_is_an_error():
    class Cancelling(Executor):
        def submit(self, *call):
            future = Future()
            threading.Timer(0.05, future.cancel).start()
            return future

    with pytest.raises(HGMError, match=r"^the executor did not finish the work: CancelledError$"):
        list(run_tasks(max, [1, 2], Cancelling()))


def test_an_executor_that_has_shut_down_is_an_error():
    with ThreadPoolExecutor(1) as pool:
        pass
    with pytest.raises(HGMError, match="after shutdown"):
        list(run_tasks(max, [1, 2], pool))
