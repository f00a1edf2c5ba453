# Home Assistant's MQTT Statestream, with `base_topic: ha`: ha/sensor/boiler/state 54.2
# `unavailable` and `unknown` are missing readings.
feeds:
  - topic: ha/sensor/+/state
  - topic: ha/binary_sensor/+/state  # `on` and `off`, sent only when they change
    interval: 1m
    hold: true
