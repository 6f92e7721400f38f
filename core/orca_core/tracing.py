"""OpenTelemetry spans. With no collector configured, nothing is imported and a span costs one call."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

lazy from opentelemetry import propagate, trace
lazy from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
lazy from opentelemetry.sdk.resources import Resource
lazy from opentelemetry.sdk.trace import TracerProvider
lazy from opentelemetry.sdk.trace.export import BatchSpanProcessor
lazy from opentelemetry.trace import SpanKind, StatusCode, set_span_in_context

_ENDPOINT_VARIABLES = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_tracers: list[trace.Tracer] = []
Attributes = dict[str, str | int]


@contextmanager
def exporting(component: str) -> Iterator[None]:
    if not any(map(os.environ.get, _ENDPOINT_VARIABLES)):
        yield
        return

    provider = TracerProvider(resource=Resource.create({"service.name": f"orca-{component}"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    _tracers.append(provider.get_tracer("orca-fleet"))
    try:
        yield
    finally:
        provider.shutdown()


class Span:
    """Its parent is named by a W3C traceparent, since a run's spans start in unrelated tasks and processes."""

    def __init__(self, name: str, parent: str | None, attributes: Attributes, kind: str = "INTERNAL") -> None:
        self.traceparent = parent
        self._span: trace.Span | None = None
        if _tracers:
            context = propagate.extract({"traceparent": parent or ""})
            self._span = _tracers[0].start_span(name, context, SpanKind[kind], attributes)
            carrier: dict[str, str] = {}
            propagate.inject(carrier, set_span_in_context(self._span))
            self.traceparent = carrier.get("traceparent")

    def end(self, attributes: Attributes | None = None, error: str | None = None) -> None:
        """`error` is a class of failure, never its message, which may quote a prompt."""
        if self._span:
            self._span.set_attributes(attributes or {})
            if error:
                self._span.set_attribute("error.type", error)
                self._span.set_status(StatusCode.ERROR)
            self._span.end()
