import struct
import zlib

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streammetrics as sm
from tests.catalogue import SUITES

NESTS = [
    lambda m: m,
    lambda m: sm.Rolling(m, 4),
    lambda m: sm.GroupBy(sm.Sliding(m, 30)),
    lambda m: sm.Fading(sm.Tumbling(m, 3), "2s"),
    lambda m: sm.Rolling(sm.GroupBy(sm.GroupBy(m)), 4),
]


def fed(metric, case):
    y, p, w = case.samples(6)
    given = {"t": range(6)} if "period" in repr(metric) else {}
    given |= {"key": [(i % 2, "a") for i in range(6)]} if "GroupBy" in repr(metric) else {}
    metric.update_many(y, p, w, **given)
    return metric


SAVED = [(fed(nest(case.make()), case).to_bytes(), case) for nest in NESTS for case in SUITES]
WILD = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.integers(-2, 70)
    | st.floats() | st.text(max_size=3) | st.binary(max_size=24),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)  # fmt: skip


def sealed(body):
    return b"\x89SMS" + struct.pack("<HI", 2, zlib.crc32(body)) + body


def places(tree):
    for key in range(len(tree)) if isinstance(tree, list) else list(tree):
        yield tree, key
        if isinstance(tree[key], list | dict):
            yield from places(tree[key])


def test_every_cut_and_every_damaged_byte_is_refused():
    data, _ = SAVED[1]
    for i in range(len(data)):
        for damaged in (data[:i], data[:i] + bytes([data[i] ^ 0x10]) + data[i + 1 :]):
            with pytest.raises(sm.DecodeError):
                sm.from_bytes(damaged)


def test_a_newer_version_says_to_upgrade():
    data, _ = SAVED[0]
    with pytest.raises(sm.DecodeError, match=r"version 3.*upgrade"):
        sm.from_bytes(data[:4] + b"\x03" + data[5:])


@pytest.mark.parametrize("name", ["from_bytes", "InvalidSample", "Metric", "Suite", "os.system"])
def test_only_metrics_are_built(name):
    with pytest.raises(sm.DecodeError):
        sm.from_bytes(sealed(msgspec.msgpack.encode([[[name, {}]], None, []])))


def test_deep_nesting_is_refused():
    with pytest.raises(sm.DecodeError):
        sm.from_bytes(sealed(b"\x93\x91\x92\xa3MAE\x80\xc0" + b"\x91" * 100_000 + b"\x00"))


@settings(max_examples=400)
@given(st.sampled_from(SAVED), st.integers(0, 10_000), WILD, st.randoms(use_true_random=False))
def test_forged_contents_under_a_right_checksum_are_refused_or_usable(saved, at, value, random):
    data, case = saved
    tree = msgspec.msgpack.decode(data[10:])
    spots = list(places(tree))
    parent, key = spots[at % len(spots)]
    parent[key] = random.randbytes(len(parent[key])) if isinstance(parent[key], bytes) else value
    try:
        metric = sm.from_bytes(sealed(msgspec.msgpack.encode(tree)))
    except sm.DecodeError:
        return
    metric.get()
    assert sm.from_bytes(metric.to_bytes()).n == metric.copy().n
    try:
        fed(metric, case).get()
    except sm.InvalidSample:  # the settings may be others now
        return


def test_the_format_is_as_documented():
    mae = [[["MaxError", {}]], None, [2, 2.0]]
    metric = sm.MaxError()
    metric.update_many([0, 0], [1, 2])
    assert metric.to_bytes() == sealed(msgspec.msgpack.encode(mae))


def test_a_subclass_is_saved_as_its_base():
    class Mine(sm.MAE):
        pass

    assert type(sm.from_bytes(Mine().to_bytes())) is sm.MAE
