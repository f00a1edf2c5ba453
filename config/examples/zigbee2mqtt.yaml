# Zigbee2MQTT: zigbee2mqtt/ward 2/fridge {"battery": 87, "temperature": 4.61, "last_seen": 1741083302118}
# Messages without the field, such as those on .../availability, are counted and make no stream.
feeds:
  - topic: zigbee2mqtt/#
    value: temperature
    time: last_seen        # set `last_seen: epoch` in Zigbee2MQTT; without it, arrival is used
  - topic: zigbee2mqtt/#   # a second feed on the same topics; its streams end in /humidity
    value: humidity
    time: last_seen
