"""Renders the chart, and reads the result as Kubernetes and the services would."""

import json
import shutil
from pathlib import Path

import yaml

from hack.helm import CHART
from pumice_admission.main import admission_flags
from pumice_agent.main import agent_flags
from pumice_controllers.descheduler.main import descheduler_flags
from pumice_controllers.dispatcher.main import dispatcher_flags
from pumice_controllers.main import controller_flags
from pumice_dashboard.main import dashboard_flags
from pumice_scheduler.main import scheduler_flags

VOLCANO_VALUES = Path(__file__).with_name("volcano-values.yaml")
FLAGS = {"scheduler": scheduler_flags, "controllers": controller_flags, "admission": admission_flags}
SERVICES = tuple(FLAGS)
"""Those that are on by default."""
ADD_ONS = {"agent": agent_flags, "descheduler": descheduler_flags, "dispatcher": dispatcher_flags}
FLAGS |= {"dashboard": dashboard_flags, **ADD_ONS}
ADD_ONS_ON = {
    "colocation_enable": True,
    "descheduler_enable": True,
    "descheduler_metrics": {"address": "http://prometheus:9090"},
    "dispatcher_enable": True,
}


def copy_chart(folder):
    """`helm template` does not print the notes, so the copy has them as an object too."""
    chart = shutil.copytree(CHART, folder / "pumice")
    notes = '{kind: Notes, text: {{ include (print .Template.BasePath "/NOTES.txt") . | toJson }} }'
    (chart / "templates" / "notes-as-object.yaml").write_text(notes)
    return chart


class Rendered:
    """The CRDs are left out unless `values` ask for them, which is quicker."""

    def __init__(self, helm, chart, *flags, release="volcano", namespace="volcano-system", **values):
        self.release = release
        stdin = json.dumps({"crds": {"install": False}} | values)
        printed = helm("template", release, chart, f"--namespace={namespace}", "--values=-", *flags, stdin=stdin)
        documents = [each for each in yaml.load_all(printed, yaml.CSafeLoader) if each]
        self.objects = [each for each in documents if each["kind"] != "Notes"]
        (self.notes,) = (each["text"] for each in documents if each["kind"] == "Notes")

    def named(self, *kinds):
        return {each["metadata"]["name"]: each for each in self.objects if each["kind"] in kinds}

    def deployment(self, service):
        return self.named("Deployment", "DaemonSet")[f"{self.release}-{service}"]

    def pod(self, service):
        return self.deployment(service)["spec"]["template"]["spec"]

    def container(self, service):
        (container,) = self.pod(service)["containers"]
        return container

    def options(self, service):
        """What the service's own parser makes of its arguments, all of which must have an effect."""
        flags, container = FLAGS[service](), self.container(service)
        options = flags.parse(container["args"])
        assert container["command"] == [flags.program]
        assert flags.without_effect == {}
        return options

    def mounted(self, service, path):
        """The text at a path in the container."""
        folder, _, key = path.rpartition("/")
        (mount,) = (each for each in self.container(service)["volumeMounts"] if each["mountPath"] == folder)
        (volume,) = (each for each in self.pod(service)["volumes"] if each["name"] == mount["name"])
        assert "subPath" not in mount, "the file would never change"
        return self.named("ConfigMap")[volume["configMap"]["name"]]["data"][key]

    def webhooks(self):
        """By path."""
        configurations = self.named("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration").values()
        return {each["webhooks"][0]["clientConfig"]["service"]["path"]: each["webhooks"] for each in configurations}
