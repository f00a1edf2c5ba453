"""Public holidays, from the holidays package."""

from datetime import date
from functools import cache

YEARS = range(2000, 2061)


@cache
def holiday_days(region: str) -> tuple[int, ...]:
    """In order, as days since 1970. A region is a country, or a country and a part, as in DE-BY."""
    import holidays  # it takes a moment

    country, _, part = region.partition("-")
    try:
        found = holidays.country_holidays(country.upper(), subdiv=part or None, years=YEARS)
    except NotImplementedError:
        raise ValueError(f"no holidays are known for {region!r}; use a code like DE-BY") from None
    return tuple(sorted((day - date(1970, 1, 1)).days for day in found))
