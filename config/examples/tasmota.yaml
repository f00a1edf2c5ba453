# Tasmota: tele/pump3/SENSOR {"Time": "2025-03-04T11:15:02", "ENERGY": {"Power": 780}}
# With several channels, "Power": [12, 340] gives tele/pump3/SENSOR/ch1 and /ch2.
# Readings are timed by their arrival, since `Time` has no zone and is +01:00 all year by default.
# To use it on such a device, add `time: Time` and `timezone: Etc/GMT-1`, which means +01:00.
feeds:
  - topic: tele/+/SENSOR
    value: ENERGY.Power
  - topic: stat/+/POWER      # ON and OFF, sent only when they change
    interval: 1m
    hold: true
