import os

import pytest

from streamhmm.service.config.config import load_config


@pytest.fixture
def load(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("STREAMHMM_")]:
        monkeypatch.delenv(name)

    def load(text, **flags):
        (file := tmp_path / "streamhmm.yaml").write_text(text)
        return load_config(file, flags)

    return load


def test_flags_override_the_environment_which_overrides_the_file(load, monkeypatch):
    text = "broker: {url: 'mqtt://file', keepalive: 7}"
    assert load(text).broker.host == "file"
    monkeypatch.setenv("STREAMHMM_BROKER__URL", "mqtt://environment")
    assert load(text, broker={"url": None}).broker.host == "environment"
    broker = load(text, broker={"url": "mqtt://flag"}).broker
    assert (broker.host, broker.keepalive) == ("flag", 7)


def test_paths_are_relative_to_the_file(load, tmp_path):
    config = load("broker: {username: a, password_file: key}\nfeeds: [{topic: t, model: m.yaml}]")
    assert config.data_dir == tmp_path / "streamhmm-data"
    assert config.broker.password_file == tmp_path / "key"
    assert config.feeds[0].model == tmp_path / "m.yaml"


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("feeds: []", ("127.0.0.1", 9464)),
        ("http: 8000", ("127.0.0.1", 8000)),
        ("http: ':8000'", ("127.0.0.1", 8000)),
        ("http: '[::1]:8000'", ("::1", 8000)),
        ("http: off", None),
        ("http: false", None),
    ],
)
def test_http_is_on_loopback_unless_a_host_is_given(load, text, address):
    assert load(text).http == address


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("feed: []", "feeds"),
        ("broker: {ulr: x}", "url"),
        ("http: nowhere", "HOST:PORT"),
        ("output: {qos: 2}", "qos"),
        ("output: {prefix: 'a/#'}", "only for subscribing"),
        ("feeds: [{topic: 'a/#/b'}]", "last level"),
        ("feeds: [{topic: $share/group/a}]", "shared subscription"),
        ("feeds: [{topic: streamhmm/state/a}]", "own output"),
        ("feeds: [{topic: a}, {topic: a}]", "two feeds"),
        ("- a", "keys and values"),
    ],
)
def test_a_mistake_is_named_with_its_file(load, text, cause):
    with pytest.raises(ValueError, match=rf"streamhmm\.yaml: .*{cause}"):
        load(text)


@pytest.mark.parametrize(
    "text",
    [
        "broker: {url: 'mqtt://ada:hunter2@host:port'}",
        "broker: 'mqtt://ada:hunter2@host'",
        "broker: {password: hunter2}",
        "broker: {username: ada, password: [hunter2]}",
        "broker: {username: ada, pasword: hunter2}",
        "broker:\n  password: 'hunter2\n",
        "broker:\n  password: hunter2: x\n",
        "broker:\n  password: *hunter2\n",
        "broker:\n  password: !hunter2\n",
    ],
)
def test_no_error_repeats_a_password(load, text):
    with pytest.raises(ValueError) as raised:
        load(text)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("password", ["12345", "null", '{"a": 1}'])
def test_a_password_in_the_environment_is_taken_as_written(load, monkeypatch, password):
    monkeypatch.setenv("STREAMHMM_BROKER__PASSWORD", password)
    config = load("broker: {username: ada}")
    assert config.broker.password.get_secret_value() == password
    assert password not in repr(config)
