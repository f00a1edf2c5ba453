# Tasmota: tele/pump3/SENSOR {"Time": "2025-03-04T11:15:02", "ENERGY": {"Power": "00780"}}
feeds:
  - topic: tele/+/SENSOR
    value: ENERGY.Power
    time: Time
    timezone: Europe/Berlin  # Tasmota sends local time with no zone
  - topic: stat/+/POWER      # ON and OFF, sent only when they change
    interval: 1m
    hold: true
