# Telegraf publishes on telegraf/<host>/<plugin>. It must be told to send JSON, in batches:
#   [[outputs.mqtt]]
#     servers = ["localhost:1883"]
#     topic = "telegraf/{{ .Hostname }}/{{ .PluginName }}"
#     data_format = "json"
#     layout = "batch"
# {"metrics": [{"fields": {"occupied": 27}, "tags": {"ward": "icu"}, "timestamp": 1741083300}]}
feeds:
  - topic: telegraf/+/+
    value: metrics[].fields.occupied
    time: metrics[].timestamp
    stream: metrics[].tags.ward      # a stream for each ward
  - topic: telegraf/+/cpu            # one of Telegraf's default inputs
    name: idle
    value: metrics[].fields.usage_idle
    time: metrics[].timestamp
    stream: metrics[].tags.cpu
