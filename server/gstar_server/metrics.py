"""Figures for Prometheus."""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "gstar_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "gstar_request_seconds", "Time to the first byte.", ["route"], registry=registry
        )
        self.updates = Counter("gstar_updates", "Updates acknowledged.", registry=registry)
        self.events = Counter("gstar_events", "Events acknowledged.", registry=registry)
        self.queries = Gauge("gstar_queries", "Queries running or waiting.", registry=registry)
        self.disk = Gauge("gstar_store_bytes", "The size of the store's file.", registry=registry)

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)
