"""A stream's twin: the same feed, model and notes, with a past of our choosing."""

import numpy as np

from streamhmm.base.times import NO_TIME
from streamhmm.engine.alerts.rules import check_rules
from streamhmm.engine.ingest.observations import Past
from streamhmm.engine.state.rows import NONE
from streamhmm.engine.state.tables import Tables
from streamhmm.engine.step.advance import ALERT, OBSERVE, Inputs, Outputs, advance


class Twin:
    """The one stream of its own tables. Unlike a `Replay`, it has alerts and needs no model."""

    def __init__(self, tables: Tables, row: int) -> None:
        live, own = tables.streams[row], Tables()
        own.set_feeds([tables.feeds[live["feed"]]])
        own.admit(0, tables.names[row], 0)
        own.set_notes({0: tables.notes.get(row, [])})
        self.tables, self.stream = own, own.streams[0]
        self.last_values = own.last_values[int(self.stream["last_values"])]
        if (model := int(live["model"])) != NONE:
            place = tables.models.place(model)
            number = own.models.add(tables.models.stored[model], tables.models.arena[place])
            own.run(0, number, own.feeds[0].with_room(tables.models.first_memory(model)))

    def follow(self, past: Past) -> None:
        """With the built-in alerts, which show as the bits of `stream["open"]`."""
        batch = Inputs(np.zeros(len(past), np.int64), past.ts, past.flags, past.values)
        advance(self.tables.arrays, batch, Outputs.empty(len(past), 0), 0, OBSERVE | ALERT, NO_TIME)

    def follow_with_rules(self, past: Past) -> None:
        """Far slower, since a rule may need a forecast after each observation."""
        for i, ts in enumerate(past.ts.tolist()):
            self.follow(past[i : i + 1])
            if not self.stream["excluded"]:
                check_rules(self.tables.alerts, self.tables.watched(0), ts, ts)
