"""The built-in kinds of alert. A stream's row has a bit for each."""

KINDS = ("outlier", "unusual", "flatline", "silence", "stuck", "off_schedule")
OUTLIER, UNUSUAL, FLATLINE, SILENCE, STUCK, OFF_SCHEDULE = (1 << bit for bit in range(len(KINDS)))
ANY_RULE = 1 << len(KINDS)
