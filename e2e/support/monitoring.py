"""The alerts and the dashboard that the chart ships."""

import json

import yaml

from hack.helm import CHART

ALERTS_FILE, DASHBOARD_FILE = CHART / "monitoring" / "alerts.yaml", CHART / "monitoring" / "dashboard.json"


def alerts():
    groups = yaml.safe_load(ALERTS_FILE.read_bytes())["groups"]
    return {rule["alert"]: rule for group in groups for rule in group["rules"]}


def dashboard_queries():
    """The title of each query's panel, the query with Grafana's variables filled in, and its legend."""
    return [
        (
            panel["title"],
            target["expr"].replace("$queue", ".*").replace("$__rate_interval", "1m"),
            target.get("legendFormat", ""),
        )
        for panel in json.loads(DASHBOARD_FILE.read_bytes())["panels"]
        for target in panel.get("targets", ())
    ]
