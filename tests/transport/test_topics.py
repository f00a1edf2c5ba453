from itertools import product
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from streamhmm.base.topics import check_filter, check_topic, disjoint, escape, matches
from tests.brokers import Listener, publish

EVERY_TOPIC = [
    "/".join(levels)
    for depth in range(1, 5)
    for levels in product(["a", "b", "", "$c"], repeat=depth)
    if levels != ("",)
]
filters = st.builds(
    lambda levels, tail: "/".join(levels + tail),
    st.lists(st.sampled_from(["a", "b", "", "$c", "+"]), max_size=3),
    st.sampled_from([[], ["#"]]),
).filter(bool)
AWKWARD = ["+", "#", "%", "2B", "%25", "/", "/" * 150, "\0", "\x85", "\ud800", "\U0001ffff"]
names = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=3)).map("".join)


@pytest.mark.parametrize(
    ("filter", "cause"),
    [
        ("", "empty"),
        ("a/#/b", "last level"),
        ("a#", "last level"),
        ("#/#", "last level"),
        ("a/b+", "whole level"),
        ("$share/group/a", "shared subscription"),
        ("a\tb", "U.0009"),
        pytest.param("ü" * 40_000, "bytes", id="long"),
        pytest.param("a/" * 200, "levels", id="deep"),
    ],
)
def test_a_bad_filter_is_refused_with_its_cause(filter, cause):
    with pytest.raises(ValueError, match=cause):
        check_filter(filter)


@pytest.mark.parametrize("topic", ["", "a/+", "a/#", "a\0", "\ud800", "\ufffe"])
def test_a_bad_topic_is_refused(topic):
    with pytest.raises(ValueError):
        check_topic(topic)


@given(filters)
def test_matching_agrees_with_paho(filter):
    assert check_filter(filter) == filter
    for topic in EVERY_TOPIC:
        assert matches(filter, topic) == topic_matches_sub(filter, topic)


@given(st.lists(filters, max_size=5))
def test_disjoint_filters_match_each_wanted_topic_exactly_once(wanted):
    subscribed = [check_filter(filter) for filter in disjoint(wanted)]
    for topic in EVERY_TOPIC:
        copies = sum(matches(filter, topic) for filter in subscribed)
        assert any(matches(filter, topic) for filter in wanted) <= copies <= 1


def test_disjoint_widens_only_what_overlaps():
    assert disjoint(["a/+", "b/#", "$SYS/x"]) == ["a/+", "b/#", "$SYS/x"]
    assert disjoint(["a/b", "a/#", "a/b"]) == ["a/#"]
    assert disjoint(["plant/+/power", "plant/7/+"]) == ["plant/+/+"]


@pytest.mark.parametrize("name", ["ward 3/beds", "Kühlraum/°C", "load 80%", "/a//b/", "$x", "温度"])
def test_ordinary_names_are_not_escaped(name):
    assert escape(name) == name


@given(names)
def test_an_escaped_name_is_publishable_and_reversible(name):
    tail = escape(name)
    check_topic(f"streamhmm/state/{tail}")
    # Unlike a URL's, a lower-case %ab is never an escape here.
    pieces = [
        f"%{piece}" if piece[:2] == piece[:2].upper() else f"%25{piece}"
        for piece in tail.split("%")[1:]
    ]
    assert unquote(tail.split("%")[0] + "".join(pieces), errors="surrogatepass") == name


def test_names_too_long_for_a_topic_stay_distinct():
    first, second = escape("#" * 30_000 + "a"), escape("#" * 30_000 + "b")
    assert check_topic(first) != check_topic(second)
    assert escape(first) != first


def test_mosquitto_accepts_escaped_names(mosquitto):
    topics = [f"out/{escape(name)}" for name in [*AWKWARD, "", "/" * 999, "\ufdd0", "x" * 70_000]]
    topics.append(check_topic("out" + "/a" * 199))
    with Listener(mosquitto.url, "out/#") as listener:
        publish(mosquitto.url, [(topic, b"1") for topic in topics])
        assert [message.topic for message in listener.wait_for(len(topics))] == topics
