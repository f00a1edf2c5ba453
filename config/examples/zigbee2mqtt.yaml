# Zigbee2MQTT: zigbee2mqtt/ward 2/fridge {"battery": 87, "temperature": 4.61, "last_seen": 1741083302118}
# Messages without the field, such as those on .../availability, are counted and make no stream.
# Set `last_seen: epoch` under `advanced` in Zigbee2MQTT. Without it, arrival is used, and each
# repeat of a cached field is one more reading.
feeds:
  - topic: zigbee2mqtt/#
    value: temperature
    time: last_seen
    interval: 5m
    hold: true             # sensors report changes, so the same value within a second is a repeat
  - topic: zigbee2mqtt/#   # a second feed on the same topics; its streams end in /humidity
    value: humidity
    time: last_seen
    interval: 5m
    hold: true
