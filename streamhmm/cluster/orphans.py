"""Alerts that an earlier owner opened after its last checkpoint, and that we know nothing of.

A replay raises most of them again, with the same ids. It cannot repeat one that the clock raised,
or a model that was fitted too late to be saved. Left alone, those would be open for ever.
"""

import json

from streamhmm.cluster.layout import OUTPUTS
from streamhmm.engine.alerts.book import Alert, resolved
from streamhmm.service.keeper import Keeper
from streamhmm.service.pipeline import now
from streamhmm.transport.jetstream.leases import Tenure
from streamhmm.transport.jetstream.reader import stored
from streamhmm.transport.jetstream.servers import Servers


async def resolve_orphans(servers: Servers, tenure: Tenure, keeper: Keeper) -> None:
    """Call it once the replay has passed everything that the earlier owner can have read."""
    settings, state, unresolved = servers.settings, keeper.engine.state, {}
    stream = settings.named(OUTPUTS["alert"])
    subject = settings.subject(OUTPUTS["alert"], tenure.partition)
    async for delivery in stored(servers, stream, tenure.lease.alerts, subject):
        alert = Alert(**json.loads(delivery.payload))
        unresolved[alert.id] = alert if alert.status == "firing" else None
    ours = {alert.id for alert in (*state.alerts.open.values(), *keeper.alert_log.all())}
    endings = [
        resolved(alert, alert.seq, now(), "Closed, as another worker has taken over")
        for alert in unresolved.values()
        if alert and alert.id not in ours
    ]
    keeper.outbox.deliver(keeper.position, keeper.outbox.alert_messages(endings))
