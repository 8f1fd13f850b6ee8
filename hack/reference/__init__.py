"""Makes docs/reference.md from the flag parsers, the chart's values and the metrics' definitions."""
