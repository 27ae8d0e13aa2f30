"""The parallel map on threads."""

import subprocess
import sys
import threading

import pytest

from expx.runtime.workers import Workers


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_every_task_runs_once_and_results_keep_their_order(threads):
    ran = []
    results = Workers(threads).map(lambda base, k: ran.append(k) or base + k, 10, range(500))
    assert results == list(range(10, 510)) and sorted(ran) == list(range(500))


def test_as_many_tasks_run_at_once_as_there_are_threads():
    meeting = threading.Barrier(3, timeout=30)
    assert sorted(Workers(3).map(lambda _, k: meeting.wait(), None, range(3))) == [0, 1, 2]


def test_a_map_within_a_map_finishes():
    workers = Workers(2)
    sums = workers.map(lambda _, k: sum(workers.map(lambda _, j: j * k, None, range(4))), None, range(20))
    assert sums == [6 * k for k in range(20)]


@pytest.mark.parametrize("failing", [0, 1, 7])
def test_an_error_reaches_the_caller_and_leaves_the_threads_usable(failing):
    with pytest.raises(ZeroDivisionError):
        Workers(2).map(lambda _, k: 1 / (k - failing), None, range(8))
    assert Workers(2).map(pow, 2, range(4)) == [1, 2, 4, 8]


@pytest.mark.parametrize("count", [0, 1, 3, 64, 452])
def test_blocks_cover_the_range_evenly(count):
    blocks = Workers(2).blocks(count, 50)
    sizes = [len(block) for block in blocks] or [1]
    assert [k for block in blocks for k in block] == list(range(count))
    assert max(sizes) - 1 <= min(sizes) and 1 <= min(sizes) <= max(sizes) <= 50


BLAS = """
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_info, threadpool_limits
from expx.runtime.blas import single_threaded_blas

def threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

threadpool_limits(2)
before, limit, other = threads(), single_threaded_blas(), ThreadPoolExecutor(1)
other.submit(limit.__enter__).result()
assert other.submit(threads).result() <= {1}
with limit:
    other.submit(limit.__exit__).result()
assert threads() == before
"""


def test_any_thread_can_limit_blas_and_another_can_lift_the_limit():
    subprocess.run([sys.executable, "-c", BLAS], check=True)


FORK = """
import os, threading
from expx.runtime.workers import Workers

def meet():
    meeting = threading.Barrier(2, timeout=30)
    return Workers(2).map(lambda _, k: meeting.wait(), None, range(2))

meet()
if os.fork() == 0:
    print(sorted(meet()), flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="no fork")
def test_a_forked_child_gets_threads_of_its_own():
    assert subprocess.run([sys.executable, "-c", FORK], capture_output=True, text=True).stdout.strip() == "[0, 1]"
