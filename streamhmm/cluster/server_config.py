"""The configuration file of each nats-server."""

import hashlib
import json
from itertools import count
from urllib.parse import urlsplit

from streamhmm.cluster.layout import OUTPUTS, Layout, cluster_of
from streamhmm.service.config.cluster import ClusterSettings
from streamhmm.service.config.config import Config, is_loopback
from streamhmm.transport.subjects import subject_of

ROUTE_PORT, MQTT_PORT = 6222, 1883
ANY_WORKER, ANY_DEVICE = "any-worker", "any-device"  # who a client is if it gives no name


def server_configs(config: Config) -> dict[str, str]:
    """By the name of each server."""
    cluster = cluster_of(config)
    password, devices_password = cluster.read_password(), config.broker.read_password()
    exposed = [url for url in cluster.servers if not is_loopback(urlsplit(url).hostname or "")]
    if exposed and not (password and devices_password):
        raise ValueError(
            f"whoever can reach {exposed[0]} could read and change everything; give a username and "
            "password under `cluster` for the workers, and under `broker` for MQTT clients"
        )
    if devices_password and not password:
        raise ValueError("MQTT clients have a password, so give the workers one under `cluster`")
    if password and cluster.username == config.broker.username:
        raise ValueError("cluster.username and broker.username must differ")
    shared = [*_users(config, password, devices_password), *_mappings(config)]
    return {
        f"{cluster.name}-{number}": "\n".join([*_own(config, number, password), *shared, ""])
        for number in range(1, len(cluster.servers) + 1)
    }


def _own(config: Config, number: int, password: str | None) -> list[str]:
    cluster = cluster_of(config)
    name, url = f"{cluster.name}-{number}", cluster.servers[number - 1]
    tls = f'tls {{ cert_file: "{name}.crt", key_file: "{name}.key" }}'
    mqtt = [f'listen: "{_address(cluster, url, MQTT_PORT)}"']
    if not config.broker.username:
        mqtt.append(f'no_auth_user: "{ANY_DEVICE}"')
    lines = [
        f"# nats-server -c {name}.conf",
        f'server_name: "{name}"',
        f'listen: "{urlsplit(url).netloc}"',
        *[tls] * cluster.uses_tls,
        f'jetstream {{ store_dir: "{name}-data" }}',
        f"mqtt {{ {', '.join(mqtt + [tls] * config.broker.uses_tls)} }}",
    ]
    if len(cluster.servers) == 1:
        return lines
    # Derived, so that it is the same in a file that is written later.
    secret = password and hashlib.sha256(f"routes {password}".encode()).hexdigest()
    login = f"route:{secret}@" if secret else ""
    return [
        *lines,
        "cluster {",
        f'  name: "{cluster.name}"',
        f'  listen: "{_address(cluster, url, ROUTE_PORT)}"',
        *[f'  authorization {{ user: "route", password: "{secret}" }}'] * bool(secret),
        *[f'  {tls[:-2]}, ca_file: "ca.crt" }}'] * cluster.uses_tls,
        "  routes: [",
        *(f'    "nats://{login}{_address(cluster, u, ROUTE_PORT)}"' for u in cluster.servers),
        "  ]",
        "}",
    ]


def _address(cluster: ClusterSettings, url: str, usual: int) -> str:
    """Servers that share a host take the ports after the usual one."""
    host = urlsplit(url).netloc.rpartition(":")[0]
    neighbours = [u for u in cluster.servers if urlsplit(u).hostname == urlsplit(url).hostname]
    return f"{host}:{usual + neighbours.index(url)}"


def _users(config: Config, password: str | None, devices_password: str | None) -> list[str]:
    cluster = cluster_of(config)
    own = [
        "$JS.>",
        "$KV.>",
        "$O.>",
        *(cluster.subject(k, ">") for k in ("inbox", "relayed", *OUTPUTS.values())),
    ]
    device = {
        "user": config.broker.username or ANY_DEVICE,
        "password": devices_password or "",
        "allowed_connection_types": ["MQTT"],
        "permissions": {"publish": {"deny": own}, "subscribe": {"deny": own}},
    }
    users = [{"user": cluster.username or ANY_WORKER, "password": password or ""}, device]
    return [
        "# MQTT clients cannot reach the streams and buckets, nor see them by subscribing to #.",
        "authorization { users: [",
        *(f"  {json.dumps(user, ensure_ascii=False)}" for user in users),
        "] }",
        *[f'no_auth_user: "{ANY_WORKER}"'] * (not cluster.username),
    ]


def _mappings(config: Config) -> list[str]:
    cluster, lines = cluster_of(config), []
    for pattern in Layout.of(config).patterns:
        subject, number = subject_of(pattern), count(1)
        tokens = [
            f"{{{{wildcard({next(number)})}}}}" if t == "*" else t for t in subject.split(".")
        ]
        if keyed := ",".join(map(str, range(1, next(number)))):
            partition = f"{{{{partition({cluster.partitions},{keyed})}}}}"
        else:
            partition = str(Layout.of(config).partition_of(pattern))
        sides = subject, cluster.subject("in", partition, *tokens)
        lines.append("  " + ": ".join(json.dumps(side, ensure_ascii=False) for side in sides))
    comment = "# Each topic goes to one partition, chosen by all its levels that can vary."
    return [comment, "mappings {", *lines, "}"]
