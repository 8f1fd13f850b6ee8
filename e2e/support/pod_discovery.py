"""A real Prometheus that finds its targets through the API server, by the usual prometheus.io annotations of pods."""

from contextlib import asynccontextmanager

import yaml

from e2e.support.prometheus import Prometheus
from pumice_sandbox.processes import LOOPBACK, Workspace, free_port
from pumice_sandbox.programs import Bundle, install_once

# Debian builds its Prometheus without Kubernetes discovery.
_PROMETHEUS = Bundle("prometheus-2", "Prometheus", ("prometheus >=2.34,<3",), ("prometheus",), "skip the chart's test")
_POD = "__meta_kubernetes_pod"
_ANNOTATION = f"{_POD}_annotation_prometheus_io"
_RELABELING = [
    {"source_labels": [f"{_ANNOTATION}_scrape"], "regex": "true", "action": "keep"},
    {"source_labels": [f"{_POD}_ip"], "regex": r"127\..+", "action": "keep"},
    {"source_labels": [f"{_POD}_ip", f"{_ANNOTATION}_port"], "separator": ":", "target_label": "__address__"},
    {"source_labels": [f"{_ANNOTATION}_path"], "regex": "(.+)", "target_label": "__metrics_path__"},
    {"source_labels": [f"{_POD}_name"], "target_label": "pod"},
    {"regex": f"{_POD}_label_(.+)", "action": "labelmap"},
]


def find_prometheus():
    """It may download it, so call it outside an event loop."""
    return install_once(_PROMETHEUS) / "prometheus"


@asynccontextmanager
async def discovering_prometheus(program, kubeconfig):
    """Scrapes every second. Series get their pod's labels, and its name as `pod`."""
    discovery = {"role": "pod", "kubeconfig_file": str(kubeconfig)}
    job = {"job_name": "kubernetes-pods", "kubernetes_sd_configs": [discovery], "relabel_configs": _RELABELING}
    configuration = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
    address = f"{LOOPBACK}:{free_port()}"
    with Workspace() as workspace:
        path = workspace.write("prometheus.yaml", yaml.safe_dump(configuration).encode())
        process = workspace.spawn("prometheus", [program, f"--config.file={path}", f"--web.listen-address={address}"])
        server = Prometheus(address)
        await process.wait_until(server.is_ready)
        yield server
