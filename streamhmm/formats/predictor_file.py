"""A stream's whole predictor as a file, and a feed from whichever kind of file is its `model`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import msgspec
import yaml

from streamhmm.base.documents import Section, parse, read_document
from streamhmm.engine.feeds import Feed
from streamhmm.engine.predictor import Predictor
from streamhmm.engine.settings import FeedSettings
from streamhmm.engine.step.gauge import PLAIN
from streamhmm.hmm.model import HMM

FORMAT = 1
CARRIED = ("interval", "timezone", "holidays", "range", "hold", "inputs")  # they change its numbers


class _Document(Section):
    format: int = FORMAT
    stream: str = "stream"
    feed: dict[str, Any] | None = None
    predictor: dict[str, Any]


@dataclass(frozen=True)
class PredictorFile:
    predictor: Predictor
    stream: str  # its name seeds the forecasts that are simulated
    settings: Mapping[str, Any]  # those of its feed that are carried

    def __post_init__(self) -> None:
        for key in self.settings.keys() - set(CARRIED):
            raise ValueError(f"a predictor has no setting {key!r}; use {', '.join(CARRIED)}")
        self.feed({"topic": self.stream})

    @classmethod
    def of(cls, predictor: Predictor, stream: str, feed: Feed) -> Self:
        """A vector's features that the models have yet to learn are left out."""
        feed.check_fits(predictor)
        holidays = feed.settings.holidays if feed.model_inputs != feed.inputs else None
        used = feed.settings.model_copy(update={"inputs": feed.inputs, "holidays": holidays})
        return cls(replace(predictor, unseen=()), stream, _carried(used))

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        changed = replace(self, settings={**self.settings, **settings})
        return replace(changed, settings=_carried(changed.feed({"topic": self.stream}).settings))

    def feed(self, settings: Mapping[str, Any]) -> Feed:
        """One that runs it. What `settings` says comes before what the file does."""
        merged = parse(FeedSettings, {**self.settings, **settings})
        return Feed(merged, self.predictor.regime, self.predictor)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "stream": self.stream,
            "feed": dict(self.settings),
            "predictor": msgspec.json.decode(self.predictor.stored.document),
        }

    def to_yaml(self) -> str:
        style: dict[str, Any] = {"default_flow_style": None, "allow_unicode": True, "width": 100}
        return str(yaml.safe_dump(self.to_dict(), sort_keys=False, **style))

    def save(self, path: Path) -> None:
        """JSON if the name ends in .json, and YAML otherwise."""
        is_json = path.suffix.lower() == ".json"
        text = json.dumps(self.to_dict(), ensure_ascii=False) + "\n" if is_json else self.to_yaml()
        path.write_text(text, encoding="utf-8")


def load_model(path: Path) -> HMM | PredictorFile:
    try:
        document = read_document(path)
        if not (isinstance(document, dict) and "predictor" in document):
            return HMM.from_dict(document)
        fields = parse(_Document, document)
        if fields.format != FORMAT:
            raise ValueError(f"this streamhmm reads format {FORMAT}, not {fields.format}")
        return PredictorFile(_predictor_in(path), fields.stream, fields.feed or {})
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def load_feed(settings: FeedSettings) -> Feed:
    model = load_model(settings.model) if settings.model else None
    if isinstance(model, PredictorFile):
        return model.feed(settings.model_dump(mode="json", by_alias=True, exclude_unset=True))
    return Feed(settings, model)


def _carried(settings: FeedSettings) -> dict[str, Any]:
    return settings.model_dump(mode="json", include=set(CARRIED), exclude_defaults=True)


def _predictor_in(path: Path) -> Predictor:
    """Read again with its types, since `read_document` leaves `false` and `0.5` as text."""
    decode = json.loads if path.suffix.lower() == ".json" else yaml.safe_load
    try:
        fields = decode(path.read_bytes())["predictor"]
        predictor = Predictor.from_document(msgspec.json.encode(fields))
    except KeyError as error:
        raise ValueError(f"predictor: {error} is missing") from None
    except (TypeError, yaml.YAMLError):
        raise ValueError("predictor: this is not as `models export` writes it") from None
    # Kernels check no bounds, and a file may have been edited.
    regime, last = predictor.regime.emission, predictor.models[-1].emission
    if predictor.dynamics is None:
        is_sound = not predictor.dynamics_leads
    else:
        alike = predictor.dynamics and regime.feature_names == last.feature_names
        is_sound = bool(alike) and not (regime.symbol_names or last.symbol_names)
    if predictor.gauge != PLAIN and (regime.symbol_names or regime.feature_names):
        raise ValueError("predictor: a `gauge` is for a single number")
    if not is_sound or predictor.unseen or not isinstance(predictor.dynamics_leads, bool):
        raise ValueError("predictor: `regime`, `dynamics` and `dynamics_leads` do not go together")
    return predictor
