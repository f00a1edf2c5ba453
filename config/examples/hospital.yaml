# A daily census: icu/Bayern {"date": "2026-03-04", "occupied": 2310, "capacity": 2650}
# Start it with its past, so that the first live message already has a forecast:
#   streamhmm import beds.csv --config hospital.yaml --topic 'icu/{ward}'
feeds:
  - topic: icu/+
    value: occupied
    time: date
    interval: 1d
    timezone: Europe/Berlin
    revisions: true                  # a corrected figure replaces that day's first one
    forecast: {steps: 7, above: capacity}
    alerts:
      rules:
        - {name: nearly full, above: capacity, within: 7, probability: 0.3}
