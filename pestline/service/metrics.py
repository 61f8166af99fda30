"""What the service tells Prometheus."""

from collections.abc import Callable
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from training.field.adviser import Answer


class Metrics:
    def __init__(self, in_flight: Callable[[], float]) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        own: dict[str, Any] = {"namespace": "pestline", "registry": self.registry}
        Gauge("uploads_in_flight", "Arriving, waiting or in work.", **own).set_function(in_flight)
        self.requests = Counter("requests", "By outcome.", ["path", "status"], **own)
        self.seconds = Histogram("request_seconds", "With the upload.", ["path"], **own)
        self._answers = Counter("answers", "Of /predict.", ["model", "label"], **own)

    def count(self, answer: Answer) -> Answer:
        self._answers.labels(answer.model, "unknown" if answer.unknown else answer.label).inc()
        return answer
