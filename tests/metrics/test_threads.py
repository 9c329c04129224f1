import multiprocessing
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import streammetrics as sm
from tests.catalogue import assert_same, scores


@pytest.fixture(autouse=True)
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


class Yielding:
    """A number that lets other threads run in the middle of an update."""

    def __init__(self, value):
        self.value = value

    def __float__(self):
        time.sleep(0)
        return self.value


@pytest.mark.parametrize(
    "nest", [lambda m: m, lambda m: sm.Rolling(m, 10_000), lambda m: sm.Sliding(m, "1h")]
)
def test_threads_that_share_a_metric_lose_nothing(nest):
    y, p = scores(np.random.default_rng(0), 300)
    shared, expected = nest(sm.Binary()), sm.Binary()

    def work(_):
        for i, (truth, score) in enumerate(zip(y, p, strict=True)):
            shared.update(truth, Yielding(score))
            if i % 100 == 0:
                sm.from_bytes(shared.to_bytes()).get()
        shared.update_many(np.array(y), np.array(p))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    expected.update_many(y * 8, p * 8)
    assert_same(shared.get(), expected.get())


def test_merges_both_ways_do_not_block_each_other():
    a, b = sm.Multiclass(), sm.Multiclass()

    def merge(ours, theirs):
        for _ in range(300):
            ours.merge(theirs)

    threads = [threading.Thread(target=merge, args=pair, daemon=True) for pair in ((a, b), (b, a))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(30)
    assert not any(thread.is_alive() for thread in threads)


class Calling:
    """A number that calls a function when it is read."""

    def __init__(self, value, call):
        self.value, self.call = value, call

    def __float__(self):
        self.call()
        return self.value


@pytest.mark.parametrize("nest", [lambda m: m, lambda m: sm.Rolling(m, 9)])
def test_an_update_from_within_an_update_counts_both(nest):
    mae = nest(sm.MAE())
    mae.update(1.0, Calling(3.0, lambda: mae.update(100.0, 104.0, 3.0)))
    assert (mae.n, mae.get()) == (2, 3.5)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_an_update_can_use_the_metric():
    mae, inside, forked = sm.MAE(), threading.Event(), threading.Event()
    slow = Calling(9.0, lambda: (inside.set(), forked.wait(30)))
    writer = threading.Thread(target=mae.update, args=(0.0, slow))
    writer.start()
    inside.wait(30)

    def use():
        mae.update(0.0, 2.0)
        os._exit(0 if mae.get() == 2 else 1)

    child = multiprocessing.get_context("fork").Process(target=use)
    child.start()
    forked.set()
    child.join(20)
    code = child.exitcode
    child.kill()
    writer.join()
    assert (code, mae.get()) == (0, 9)
