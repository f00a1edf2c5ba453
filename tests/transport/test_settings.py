import pytest
from pydantic import ValidationError

from streamhmm.transport.settings import BrokerSettings


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("broker", "mqtt://broker:1883"),
        ("broker:1884", "mqtt://broker:1884"),
        ("MQTTS://broker/", "mqtts://broker:8883"),
        ("ws://[::1]:9001", "ws://[::1]:9001"),
        ("wss://broker/mqtt?token=hunter2", "wss://broker:443"),
    ],
)
def test_the_address_is_scheme_host_and_port(url, address):
    assert BrokerSettings(url=url).address == address


@pytest.mark.parametrize("written", ["hunter2%40%2F%23%3A", "hunter2@/#:"])
def test_credentials_move_out_of_the_url(written):
    settings = BrokerSettings(url=f"mqtt://ada:{written}@broker")
    assert (settings.url, settings.username) == ("mqtt://broker", "ada")
    assert settings.password.get_secret_value() == "hunter2@/#:"
    assert "hunter2" not in f"{settings!r} {settings} {settings.model_dump_json()}"


def test_a_password_of_its_own_overrides_the_url():
    settings = BrokerSettings(url="ada:old@broker", password="new")
    assert settings.password.get_secret_value() == "new"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"url": "http://ada:hunter2@broker"}, "must start with"),
        ({"url": "mqtt://ada:hunter2"}, "port"),
        ({"url": "mqtt://ada:hunter2@"}, "host"),
        ({"url": "mqtt://ada:hunter2@broker/plant/power"}, "path"),
        ({"password": "hunter2"}, "needs a username"),
        ({"pasword": "hunter2"}, "pasword"),
        ({"url": "ada:hunter2@broker", "password_file": "secret"}, "not both"),
        ({"url": "ada:hunter2@broker", "ca_file": "ca.pem"}, "mqtts://"),
        ({"url": "mqtts://broker", "key_file": "key.pem"}, "needs cert_file"),
    ],
)
def test_a_mistake_is_named_without_the_secret(given, cause):
    with pytest.raises(ValidationError, match=cause) as raised:
        BrokerSettings(**given)
    assert "hunter2" not in str(raised.value)
