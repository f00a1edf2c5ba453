"""Passwords, access rules, TLS and WebSockets, against Mosquitto."""

import asyncio
import json
import ssl
import subprocess
import traceback
from pathlib import Path

import pytest

from streamhmm.transport.protocol import BrokerError, BrokerRefusal, Message, Received
from tests.brokers import Mosquitto, free_port, tls_lines
from tests.transport.links import in_event_loop, link_to, numbers, payloads, receive

pytestmark = pytest.mark.usefixtures("needs_mosquitto")


async def round_trip(url, **settings):
    # The long one spans TLS records and our own chunks.
    sent = [*numbers(3000), bytes(range(256)) * 140, b"last"]
    async with link_to(url, **settings) as link:
        await link.subscribe_to(["echo"])
        link.send(Message("echo", payload, qos=1) for payload in sent)
        received = []
        while len(received) < len(sent):
            batch = await receive(link, 1)
            link.acknowledge(Received(batch))
            received += batch
        await link.drain()
    assert payloads(received) == sent


async def refusal(url, **settings):
    with pytest.raises(BrokerRefusal) as raised:
        async with link_to(url, **settings):
            pass
    return raised.value


def identity(pem, name):
    return {"cert_file": pem / f"{name}.crt", "key_file": pem / f"{name}.key"}


@in_event_loop
async def test_a_password_comes_from_a_value_a_file_or_the_url(guarded, tmp_path):
    (tmp_path / "secret").write_text("hunter2\n")
    await round_trip(guarded.url, username="ada", password="hunter2")
    await round_trip(guarded.url, username="ada", password_file=tmp_path / "secret")
    await round_trip(f"mqtt://ada:hunter2@127.0.0.1:{guarded.port}")


@in_event_loop
async def test_a_wrong_password_is_said_plainly_and_not_repeated(guarded, caplog):
    caplog.set_level("DEBUG")
    error = await refusal(f"mqtt://ada:hunter3@127.0.0.1:{guarded.port}")
    assert "check the username and password" in str(error)
    assert "hunter3" not in "".join(traceback.format_exception_only(error)) + caplog.text


@pytest.mark.parametrize("name", ["password_file", "ca_file", "cert_file"])
@in_event_loop
async def test_a_missing_file_is_named(name, tmp_path):
    missing = tmp_path / "missing"
    error = await refusal(f"mqtts://ada@127.0.0.1:{free_port()}", **{name: missing})
    assert f"{name} {missing}" in str(error)


@in_event_loop
async def test_a_refused_subscription_is_named(tmp_path):
    # An acl_file would accept the subscription and then deliver nothing.
    plugin = next(Path("/usr/lib").glob("*/mosquitto_dynamic_security.so"), None)
    if not plugin:
        pytest.skip("Mosquitto's dynamic security plugin is not installed")
    rules = tmp_path / "rules.json"
    rules.write_text(json.dumps({"defaultACLAccess": {"subscribe": False}}))
    with Mosquitto(f"plugin {plugin}", f"plugin_opt_config_file {rules}") as broker:
        async with link_to(broker.url) as link:
            with pytest.raises(BrokerRefusal, match="subscription to 'ward/#'"):
                await link.subscribe_to(["ward/#"])


@in_event_loop
async def test_tls_verifies_the_authority_and_the_host_name(pem):
    with Mosquitto(*tls_lines(pem)) as broker:
        url = f"mqtts://127.0.0.1:{broker.port}"
        await round_trip(url, ca_file=pem / "ca")
        assert "failed verification" in str(await refusal(url))
        other_name = f"mqtts://localhost:{broker.port}"
        assert "mismatch" in str(await refusal(other_name, ca_file=pem / "ca"))


@in_event_loop
async def test_a_client_certificate_is_presented(pem):
    with Mosquitto(*tls_lines(pem), "require_certificate true") as broker:
        url = f"mqtts://127.0.0.1:{broker.port}"
        await round_trip(url, ca_file=pem / "ca", **identity(pem, "client"))
        for wrong in ({}, identity(pem, "stranger")):
            assert "client certificate" in str(await refusal(url, ca_file=pem / "ca", **wrong))


@pytest.mark.parametrize("scheme", ["ws", "wss"])
@in_event_loop
async def test_websockets(scheme, pem):
    port, secure = free_port(), scheme == "wss"
    lines = [f"listener {port} 127.0.0.1", "protocol websockets", "socket_domain ipv4"]
    with Mosquitto(*lines, *(tls_lines(pem) if secure else [])) as broker:
        async with link_to(broker.url):
            pass  # it answers only once all its listeners are open
        await round_trip(f"{scheme}://127.0.0.1:{port}", ca_file=pem / "ca" if secure else None)


@in_event_loop
async def test_certificates_with_no_extensions_are_verified_and_accepted(needs_mosquitto, tmp_path):
    """As Mosquitto's manual makes them. Python's defaults refuse them from 3.13 on."""

    def openssl(line):
        subprocess.run(["openssl", *line.split()], cwd=tmp_path, check=True, capture_output=True)

    for name in ("ca", "other"):
        openssl(
            f"req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}"
        )
    openssl("req -newkey rsa:2048 -nodes -subj /CN=localhost -keyout server.key -out request")
    openssl("x509 -req -in request -CA ca -CAkey ca.key -CAcreateserial -out server.crt")
    with Mosquitto(*tls_lines(tmp_path)) as broker:
        url = f"mqtts://localhost:{broker.port}"
        await round_trip(url, ca_file=tmp_path / "ca")
        assert "failed verification" in str(await refusal(url, ca_file=tmp_path / "other"))
        by_address = f"mqtts://127.0.0.1:{broker.port}"
        assert "failed verification" in str(await refusal(by_address, ca_file=tmp_path / "ca"))


@in_event_loop
async def test_alpn_is_offered(pem):
    context, chosen = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(pem / "server.crt", pem / "server.key")
    context.set_alpn_protocols(["x-amzn-mqtt-ca"])

    def note(_, writer):
        chosen.append(writer.get_extra_info("ssl_object").selected_alpn_protocol())
        writer.close()

    async with await asyncio.start_server(note, "127.0.0.1", 0, ssl=context) as server:
        url = f"mqtts://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        with pytest.raises(BrokerError):
            async with link_to(url, ca_file=pem / "ca", alpn="x-amzn-mqtt-ca"):
                pass
    assert chosen == ["x-amzn-mqtt-ca"]
