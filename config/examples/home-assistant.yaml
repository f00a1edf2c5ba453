# Home Assistant's MQTT Statestream, set up as in its documentation:
#   mqtt_statestream: {base_topic: homeassistant}
# It sends homeassistant/sensor/boiler/state 54.2, and `unavailable` or `unknown` for no reading.
# Sensors that hold a time or a date are rejected; list them under Statestream's `exclude`.
feeds:
  - topic: homeassistant/sensor/+/state
  - topic: homeassistant/binary_sensor/+/state  # `on` and `off`, sent only when they change
    interval: 1m
    hold: true
  - topic: ha/sensor/+/state                    # the same, with `base_topic: ha`
  - topic: ha/binary_sensor/+/state
    interval: 1m
    hold: true
