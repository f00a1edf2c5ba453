# Telegraf's MQTT output, with JSON in batches:
# {"metrics": [{"fields": {"occupied": 27}, "tags": {"ward": "icu"}, "timestamp": 1741083300}]}
feeds:
  - topic: telegraf/+
    value: metrics[].fields.occupied
    time: metrics[].timestamp
    stream: metrics[].tags.ward      # a stream for each ward
