"""The contract of a link, on real brokers. It guards our use of paho's and aiomqtt's insides."""

import asyncio
import socket
import sys
from contextlib import asynccontextmanager

import psutil
import pytest

from streamhmm.base.topics import disjoint
from streamhmm.demo.broker import embedded_broker
from streamhmm.transport import inbox, mqtt, spool
from streamhmm.transport.protocol import BrokerError, BrokerRefusal, Message, Received
from tests.brokers import Embedded, Listener, Mosquitto, free_port, publish
from tests.transport.links import in_event_loop, link_to, numbers, payloads, receive


async def flood(url, count, qos):
    async with link_to(url) as link:
        link.send(Message("in", number, qos) for number in numbers(count))
        await link.drain()


def sockets_to(port):
    return [c for c in psutil.Process().net_connections() if c.raddr and c.raddr.port == port]


@in_event_loop
async def test_only_acknowledged_deliveries_leave_the_session(mosquitto):
    async with link_to(mosquitto.url, "worker") as link:
        assert not link.session_present
        await link.subscribe_to(["in"])
        await flood(mosquitto.url, 3, qos=1)
        first = await receive(link, 3)
        assert not any(delivery.duplicate for delivery in first)
        link.acknowledge(Received(first[:1]))
    async with link_to(mosquitto.url, "worker") as link:
        assert link.session_present
        again = await receive(link, 2)
    assert [(d.payload, d.packet_id, d.duplicate) for d in again] == [
        (d.payload, d.packet_id, True) for d in first[1:]
    ]


@pytest.mark.parametrize("keep_sessions", [True, False])
@in_event_loop
async def test_session_present_tells_whether_the_broker_forgot(mosquitto, keep_sessions):
    async with link_to(mosquitto.url, "worker") as link:
        await link.subscribe_to(["in"])
    mosquitto.restart(keep_sessions)
    async with link_to(mosquitto.url, "worker") as link:
        assert link.session_present == keep_sessions


@in_event_loop
async def test_retained_deliveries_are_marked_and_unsubscribing_ends_them(broker):
    publish(broker.url, [("old", b"kept")], retain=True)
    async with link_to(broker.url) as link:
        await link.subscribe_to(["old", "new"])
        assert [(d.topic, d.retained) for d in await receive(link, 1)] == [("old", True)]
        await link.unsubscribe_from(["old"])
        publish(broker.url, [("old", b"unwanted"), ("new", b"")])
        assert [(d.topic, d.retained) for d in await receive(link, 1)] == [("new", False)]
        assert not await link.receive(0.01)


@in_event_loop
async def test_disjoint_filters_deliver_a_retained_message_once(mosquitto):
    publish(mosquitto.url, [("a/b", b"kept")], retain=True)
    overlapping = ["a/+", "+/b"]
    for filters, copies in [(overlapping, 2), (disjoint(overlapping), 1)]:
        async with link_to(mosquitto.url) as link:
            await link.subscribe_to(filters)
            link.send([Message("a/b", b"live", qos=1), Message("a/z", b"end", qos=1)])
            await link.drain()
            assert payloads(await receive(link, copies + 2)) == [b"kept"] * copies + [
                b"live",
                b"end",
            ]


@in_event_loop
async def test_confirmed_counts_what_the_broker_has_taken(mosquitto):
    async with link_to(mosquitto.url) as link:
        mosquitto.pause()
        link.send(Message("out", b"", qos) for qos in (1, 0, 1))
        await link.keep_up()
        await link.receive(0.05)
        assert link.confirmed == 0
        mosquitto.resume()
        await link.drain()
        assert link.confirmed == 2


@in_event_loop
async def test_one_send_may_hold_more_messages_than_there_are_packet_ids(mosquitto):
    async with link_to(mosquitto.url) as link:
        link.send(Message(f"out/{n % 10}", b"%d" % n, qos=1, retain=True) for n in range(100_000))
        link.send([Message("out/9", b"last", retain=True)])
        await link.drain()
        assert link.confirmed == 100_000
        await link.subscribe_to(["out/9"])
        assert payloads(await receive(link, 1)) == [b"last"]


@in_event_loop
async def test_keep_up_waits_for_a_broker_that_is_not_reading(mosquitto):
    async with link_to(mosquitto.url) as link:
        mosquitto.pause()
        link.send([Message("out", bytes(1 << 20))] * 32)
        waiting = asyncio.create_task(link.keep_up())
        await asyncio.sleep(0.05)
        assert not waiting.done()
        mosquitto.resume()
        await waiting


@in_event_loop
async def test_a_backlog_stays_with_the_broker_and_comes_in_bounded_batches(mosquitto):
    async with link_to(mosquitto.url) as link:
        await link.subscribe_to(["in"])
        await flood(mosquitto.url, 30_000, qos=0)
        await asyncio.sleep(0.1)
        assert len(link._inbox) < inbox.SHED_MESSAGES
        received = []
        while len(received) < 30_000:
            other_task = asyncio.create_task(asyncio.sleep(0))
            other_task.cancel()
            batch = (await link.receive(1)).deliveries
            assert other_task.done()
            assert len(batch) <= inbox.BATCH_MESSAGES
            received += batch
        assert payloads(received) == numbers(30_000)
        assert link.shed == 0


@in_event_loop
async def test_large_payloads_make_short_batches(mosquitto):
    payload = bytes(range(256)) * (inbox.BATCH_BYTES // 256)
    async with link_to(mosquitto.url) as link:
        await link.subscribe_to(["in"])
        link.send([Message("in", payload, qos=1)] * 3)
        await link.drain()
        for _ in range(3):
            assert payloads(await receive(link, 1)) == [payload]


@in_event_loop
async def test_reading_on_for_a_confirmation_sheds_only_qos_0(mosquitto):
    async with link_to(mosquitto.url) as link:
        await link.subscribe_to(["in"])
        await flood(mosquitto.url, inbox.SHED_MESSAGES + 500, qos=0)
        await flood(mosquitto.url, 100, qos=1)
        link.send([Message("out", b"", qos=1)])
        await link.drain()
        received = await receive(link, inbox.SHED_MESSAGES + 100)
        assert link.shed == 500
        assert payloads(received) == numbers(inbox.SHED_MESSAGES) + numbers(100)


@in_event_loop
async def test_what_comes_before_a_confirmation_waits_on_disk_in_order(mosquitto, monkeypatch):
    monkeypatch.setattr(inbox, "MEMORY_BYTES", 4000)
    monkeypatch.setattr(spool, "SEGMENT_BYTES", 4000)
    files = psutil.Process().num_fds
    async with link_to(mosquitto.url, "worker") as link:
        await link.subscribe_to(["in"])
        received, before = [], files()
        for _ in range(2):  # the second lot joins a spool that has been read in part
            await flood(mosquitto.url, 300, qos=1)
            link.send([Message("out", b"", qos=1)])
            await link.drain()
            assert files() > before
            received += await receive(link, 100)
        received += await receive(link, 600 - len(received))
        assert payloads(received) == numbers(300) * 2
        assert files() <= before


@in_event_loop
async def test_too_much_at_qos_1_ends_the_connection_and_loses_nothing(mosquitto, monkeypatch):
    monkeypatch.setattr(mqtt, "MAX_RECEIVED_AFTER_LOSS", 10)
    monkeypatch.setattr(inbox, "MEMORY_BYTES", 4000)
    monkeypatch.setattr(spool, "SEGMENT_BYTES", 4000)
    monkeypatch.setattr(spool, "MAX_SEGMENTS", 2)
    async with link_to(mosquitto.url, "worker") as link:
        await link.subscribe_to(["in"])
        await flood(mosquitto.url, 100, qos=1)
        link.send([Message("out", b"", qos=1)])
        with pytest.raises(BrokerError, match="there is room for"):
            await link.drain()
        assert payloads((await link.receive(1)).deliveries) == numbers(10)
    monkeypatch.undo()
    async with link_to(mosquitto.url, "worker") as link:
        assert payloads(await receive(link, 100)) == numbers(100)


@pytest.mark.usefixtures("needs_mosquitto")
@in_event_loop
async def test_keep_up_bounds_the_acknowledgements_that_a_crash_could_lose():
    count = mqtt.MAX_UNREAD_ACKS + 1
    with Mosquitto("max_inflight_messages 20000") as broker:
        async with link_to(broker.url, "worker") as link:
            await link.subscribe_to(["in"])
            await flood(broker.url, count, qos=1)
            deliveries = await receive(link, count)
            broker.pause()
            link.acknowledge(Received(deliveries))
            waiting = asyncio.create_task(link.keep_up())
            await asyncio.sleep(0.05)
            assert not waiting.done()
            broker.resume()
            await waiting


@in_event_loop
async def test_what_was_read_before_a_loss_is_still_received(mosquitto):
    async with link_to(mosquitto.url) as link:
        await link.subscribe_to(["in"])
        await flood(mosquitto.url, 5, qos=1)
        await link.subscribe_to(["other"])  # its answer comes behind the deliveries
        mosquitto.kill()
        with pytest.raises(BrokerError):
            await link.subscribe_to(["more"])
        deliveries = (await link.receive(1)).deliveries
        assert payloads(deliveries) == numbers(5)
        link.acknowledge(Received(deliveries))
        link.send([Message("out", b"")])
        for call in (lambda: link.receive(1), link.keep_up, link.drain):
            with pytest.raises(BrokerError):
                await call()


@in_event_loop
async def test_the_will_is_published_only_after_an_abnormal_end(mosquitto):
    with Listener(mosquitto.url, "status") as listener:
        async with link_to(mosquitto.url, will=Message("status", b"normal", qos=1)) as link:
            await link.subscribe_to(["in"])
            await flood(mosquitto.url, 20_000, qos=0)  # left unread
            link.send([Message("status", b"goodbye")])
        with pytest.raises(KeyError):
            async with link_to(mosquitto.url, will=Message("status", b"abnormal", qos=1)):
                raise KeyError
        assert payloads(listener.wait_for(2)) == [b"goodbye", b"abnormal"]


@in_event_loop
async def test_keepalive_tells_a_silent_broker_from_a_slow_receiver(mosquitto):
    async with link_to(mosquitto.url, keepalive=1) as link:
        await link.subscribe_to(["in"])
        await flood(mosquitto.url, 10_000, qos=0)
        await asyncio.sleep(2)  # the answers to our pings wait behind the backlog
        await receive(link, 10_000)
        mosquitto.pause()
        with pytest.raises(BrokerError, match="does not answer"):
            await link.receive(60)


@in_event_loop
async def test_an_absent_broker_is_worth_trying_again():
    with pytest.raises(BrokerError, match="refused") as raised:
        async with link_to(f"127.0.0.1:{free_port()}"):
            pass
    assert not isinstance(raised.value, BrokerRefusal)


@pytest.mark.parametrize("scheme", ["mqtt", "mqtts", "ws"])
@in_event_loop
async def test_connecting_to_a_silent_broker_times_out_and_leaks_nothing(scheme, monkeypatch):
    monkeypatch.setattr(mqtt, "CONNECT_SECONDS", 0.1)
    tasks = asyncio.all_tasks()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        with pytest.raises(BrokerError, match="does not answer"):
            async with link_to(f"{scheme}://127.0.0.1:{port}"):
                pass
        assert not sockets_to(port)
    assert asyncio.all_tasks() == tasks


@pytest.mark.parametrize("scheme", ["mqtt", "ws"])
def test_cancelling_does_not_wait_for_the_connection(scheme, monkeypatch):
    monkeypatch.setattr(mqtt, "CONNECT_SECONDS", 3600)

    async def give_up(url):
        async with asyncio.timeout(0.1), link_to(url, keepalive=3600):
            pass

    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(TimeoutError):
        asyncio.run(give_up(f"{scheme}://127.0.0.1:{silent.getsockname()[1]}"))


@asynccontextmanager
async def server_saying(reply):
    """For what no real broker would send."""

    async def answer(reader, writer):
        await reader.read(1000)
        writer.write(reply)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"


@in_event_loop
async def test_a_topic_that_is_not_utf_8_is_delivered():
    connack, publication = b"\x20\x02\x00\x00", b"\x30\x05\x00\x02a\xff7"
    async with server_saying(connack + publication) as url, link_to(url) as link:
        assert [(d.topic, d.payload) for d in await receive(link, 1)] == [("a\\xff", b"7")]


@in_event_loop
async def test_a_server_that_is_no_broker_is_named_as_such():
    async with server_saying(b"\x00" * 8) as url:
        with pytest.raises(BrokerError, match="not MQTT"):
            async with link_to(url):
                pass


@in_event_loop
async def test_the_embedded_broker_keeps_a_session_and_stays_quiet():
    with Embedded() as broker:
        async with link_to(broker.url, "worker") as link:
            await link.subscribe_to(["in"])
        await flood(broker.url, 200, qos=1)
        async with link_to(broker.url, "worker") as link:
            assert link.session_present
            deliveries = await receive(link, 200)
            link.acknowledge(Received(deliveries))
        assert payloads(deliveries) == numbers(200)
        broker.stop()
        assert (broker.process.returncode, broker.log) == (0, "")


@in_event_loop
async def test_the_embedded_broker_says_why_it_cannot_start(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(ValueError, match=f"cannot use port {port}"):
            async with embedded_broker(port):
                pass
    monkeypatch.setitem(sys.modules, "amqtt.broker", None)
    with pytest.raises(ValueError, match=r"pip install .*demo"):
        async with embedded_broker(port):
            pass
