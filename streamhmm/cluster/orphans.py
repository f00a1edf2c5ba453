"""Alerts that an earlier owner opened after its last checkpoint, and that we know nothing of.

A replay raises most of them again, with the same ids. It cannot repeat one that the clock raised,
or a model that was fitted too late to be saved. Left alone, those would be open for ever.
"""

import json

from streamhmm.base.times import now
from streamhmm.cluster.jetstream.leases import Tenure
from streamhmm.cluster.jetstream.reader import stored
from streamhmm.cluster.jetstream.servers import Servers
from streamhmm.cluster.layout import OUTPUTS
from streamhmm.engine.alerts.book import Alert, resolved
from streamhmm.service.durability.durable_engine import DurableEngine


async def resolve_orphans(servers: Servers, tenure: Tenure, durable: DurableEngine) -> None:
    """Call it once the replay has passed everything that the earlier owner can have read."""
    settings, unresolved = servers.settings, {}
    stream = settings.named(OUTPUTS["alert"])
    subject = settings.subject(OUTPUTS["alert"], tenure.partition)
    async for delivery in stored(servers, stream, tenure.lease.alerts, subject):
        alert = Alert(**json.loads(delivery.payload))
        unresolved[alert.id] = alert if alert.status == "firing" else None
    ours = {alert.id for alert in (*durable.engine.open_alerts, *durable.alert_log.all())}
    endings = [
        resolved(alert, alert.seq, now(), "Closed, as another worker has taken over")
        for alert in unresolved.values()
        if alert and alert.id not in ours
    ]
    durable.desk.note(endings, now())
    durable.outbox.deliver(durable.position, durable.outbox.alert_messages(endings))
