"""What Volcano's metrics need beyond prometheus-client."""

from collections.abc import Sequence

from prometheus_client import REGISTRY, Gauge, disable_created_metrics, generate_latest

# Go's client has no `_created` series, and they would double the size of a scrape.
disable_created_metrics()  # type: ignore[no-untyped-call]

_plain_counters: list[bytes] = []


def plain_counter(name: str, documentation: str, labels: Sequence[str] = ()) -> Gauge:
    """A counter whose name does not end in `_total`, which prometheus-client would append. Only ever `inc` it."""
    _plain_counters.append(name.encode())
    return Gauge(name, documentation, labels)


def geometric_buckets(low: float, high: float, count: int) -> list[float]:
    return [low * (high / low) ** (step / (count - 1)) for step in range(count)]


def render() -> bytes:
    text = generate_latest(REGISTRY)
    for name in _plain_counters:
        text = text.replace(b"# TYPE %s gauge\n" % name, b"# TYPE %s counter\n" % name)
    return text
