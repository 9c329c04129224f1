from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from streammetrics_adapters.errors import InputError
from streammetrics_adapters.mqtt.topics import check_filter, covers, disjoint

TOPICS = ["/".join(levels) for n in (1, 2, 3) for levels in product(["a", "b", "$c"], repeat=n)]
FILTERS = st.builds(
    lambda levels, last: "/".join([*levels, last]),
    st.lists(st.sampled_from(["a", "b", "$c", "+"]), max_size=2),
    st.sampled_from(["a", "b", "+", "#"]),
)


@given(FILTERS)
def test_matching_agrees_with_paho(text):
    assert [covers(text, t) for t in TOPICS] == [topic_matches_sub(text, t) for t in TOPICS]


@given(st.lists(FILTERS, min_size=1, max_size=4))
def test_disjoint_filters_bring_each_wanted_topic_once(filters):
    subscribed = disjoint(filters)
    for topic in TOPICS:
        if any(topic_matches_sub(text, topic) for text in filters):
            assert sum(topic_matches_sub(text, topic) for text in subscribed) == 1


@pytest.mark.parametrize(
    "text", ["", "a/#/b", "a+", "a/b#", "$share/g", "$share/+/a", "a\0", "a" * 70_000], ids=len
)
def test_bad_filters(text):
    with pytest.raises(InputError, match="is not a topic"):
        check_filter(text)


@pytest.mark.parametrize("prefix", ["$share/g/", "$queue/"])
def test_widened_filters_stay_shared(prefix):
    assert disjoint([f"{prefix}a/+", f"{prefix}+/b", "c"]) == [f"{prefix}+/+", "c"]
    assert disjoint([f"{prefix}a/#", f"{prefix}a/b"]) == [f"{prefix}a/#"]
    with pytest.raises(InputError, match="not shared alike"):
        disjoint([f"{prefix}a/#", "a/b"])
