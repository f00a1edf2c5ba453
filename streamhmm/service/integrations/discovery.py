"""A stream as a device, in the format of Home Assistant's MQTT discovery.

No template holds a name that came from outside, so none can be made to run anything.
"""

import hashlib
import re
from typing import Any, Literal

from streamhmm.service.config.sections import OutputSettings

# What a stream forecasts; a tuple is a vector's features. It is "text" until a model says that it
# is a number, because Home Assistant refuses a symbol from a numeric sensor.
Shape = Literal["number", "text"] | tuple[str, ...]
Entity = dict[str, str]

_FORECAST = "value_json.forecast"
_LONGEST_STATE = 255  # Home Assistant refuses more


def config_topic(output: OutputSettings, stream: str) -> str:
    return f"{output.discovery_prefix}/device/streamhmm/{_identifier(output.prefix, stream)}/config"


def problem_topic(output: OutputSettings, stream: str) -> str:
    return output.topic("problem", stream)


def device_config(
    output: OutputSettings, stream: str, shape: Shape, status_topic: str
) -> dict[str, Any]:
    device = f"streamhmm_{_identifier(output.prefix, stream)}"
    results = output.topic("state", stream)
    state = f"value_json.state and value_json.state[:{_LONGEST_STATE}]"
    entities = {
        "state": _entity("State", results, state, "{'belief': value_json.belief}"),
        **_forecasts(results, shape),
        "problem": _entity(
            "Problem",
            problem_topic(output, stream),
            "'ON' if value_json.alerts else 'OFF'",
            "{'alerts': value_json.alerts}",
        )
        | {"platform": "binary_sensor", "device_class": "problem"},
    }
    return {
        "device": {"identifiers": [device], "name": stream, "manufacturer": "streamhmm"},
        "origin": {"name": "streamhmm"},
        "availability_topic": status_topic,
        "components": {
            key: entity | {"unique_id": f"{device}_{key}"} for key, entity in entities.items()
        },
    }


def _forecasts(topic: str, shape: Shape) -> dict[str, Entity]:
    def sensor(name: str, value: str, field: str, detail: str) -> Entity:
        known = f"if {_FORECAST} and '{field}' in {_FORECAST} else None"
        return _entity(name, topic, f"{value} {known}", f"{{'{field}': {detail} {known}}}")

    def number(name: str, pick: str = "{}") -> Entity:
        mean, quantiles = (pick.format(f"{_FORECAST}.{field}") for field in ("mean", "quantiles"))
        median = f"{quantiles}.get('0.5', {mean})"
        return sensor(name, median, "quantiles", quantiles) | {"state_class": "measurement"}

    if isinstance(shape, tuple):
        return {
            f"forecast_{_identifier(feature)}": number(
                f"Forecast {feature}", f"({{}}.values() | list)[{position}]"
            )
            for position, feature in enumerate(shape)
        }
    if shape == "number":
        return {"forecast": number("Forecast")}
    chances = f"{_FORECAST}.probabilities"
    likeliest = f"({chances} | dictsort(by='value') | last)[0][:{_LONGEST_STATE}]"
    return {"forecast": sensor("Forecast", likeliest, "probabilities", chances)}


def _entity(name: str, topic: str, value: str, attributes: str) -> Entity:
    """`value` and `attributes` are Jinja expressions. A value of None shows as unknown."""
    return {
        "platform": "sensor",
        "name": name,
        "state_topic": topic,
        "value_template": f"{{{{ {value} }}}}",
        "json_attributes_topic": topic,
        "json_attributes_template": f"{{{{ {attributes} | tojson }}}}",
    }


def _identifier(*names: str) -> str:
    """Of the few characters that discovery allows. The digest keeps a/b and a_b apart."""
    readable = re.sub(r"[^a-zA-Z0-9]+", "_", names[-1])[:40]
    return f"{readable}_{hashlib.blake2b(ascii(names).encode(), digest_size=12).hexdigest()}"
