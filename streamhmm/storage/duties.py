"""The journal's entries about being on call. They change who is told, and never a stream."""

from msgspec import Struct


class Mute(Struct, frozen=True, omit_defaults=True):
    filter: str  # of streams' names
    kinds: tuple[str, ...] = ()  # none means all
    start: int | None = None
    end: int | None = None
    # A schedule. Hours that run past midnight belong to the day on which they begin.
    between: tuple[str, str] | None = None
    days: tuple[int, ...] = ()  # Monday is 0
    timezone: str = "UTC"


class Acknowledged(Struct, tag="acknowledged"):
    alert: str


class Muted(Struct, tag="muted"):
    """All the mutes that there are from now on."""

    mutes: list[Mute]


class Released(Struct, tag="released"):
    """Alerts that have outlasted their mutes."""

    alerts: list[str]


class Enlisted(Struct, tag="enlisted"):
    """The names of the destinations that there are from now on."""

    destinations: list[str]


class Notified(Struct, tag="notified"):
    """A destination has had the notices before this number."""

    destination: str
    through: int


Duty = Acknowledged | Muted | Released | Enlisted | Notified


class Action(Struct, frozen=True):
    """What someone did, for the record."""

    what: str
    origin: str
