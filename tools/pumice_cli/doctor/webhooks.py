"""Reads the webhook configurations that are Pumice's or Volcano's."""

import base64
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from cryptography import x509

from pumice.api.kinds import Kind
from pumice.api.objects import JsonObject, Key
from pumice.api.selectors import LabelSelector
from pumice_admission.hooks import HOOKS

_DOMAIN = ".volcano.sh"
_PREFIX = "volcano-admission-service-"
_HTTPS_PORT = 443


@dataclass(frozen=True)
class Webhook:
    kind: Kind
    configuration: str
    """The name of the object that lists it."""
    raw: JsonObject

    @property
    def service(self) -> Key | None:
        """None if it is called by URL."""
        reference = self.raw["clientConfig"].get("service")
        return Key(reference["namespace"], reference["name"]) if reference else None

    @property
    def host(self) -> str:
        """The name that the API server expects in the certificate."""
        if service := self.service:
            return f"{service.name}.{service.namespace}.svc"
        return urlsplit(str(self.raw["clientConfig"]["url"])).hostname or ""

    @property
    def port(self) -> int:
        target = self.raw["clientConfig"]
        try:
            return (target["service"].get("port") if self.service else urlsplit(target["url"]).port) or _HTTPS_PORT
        except ValueError:  # the API server takes a URL with any number in it
            return 0

    @property
    def path(self) -> str:
        target = self.raw["clientConfig"]
        return str(target["service"].get("path", "") if self.service else urlsplit(target["url"]).path)

    @property
    def authorities(self) -> list[x509.Certificate]:
        return read_certificates(self.raw["clientConfig"].get("caBundle", ""))

    @property
    def can_block_all_pods(self) -> bool:
        """Whether its outage stops the pods of every scheduler."""
        hooks_pods = any(
            {"", "*"} & set(rule["apiGroups"])
            and {"pods", "*", "*/*"} & set(rule["resources"])
            and {"CREATE", "*"} & set(rule["operations"])
            for rule in self.raw.get("rules", ())
        )
        # A selector that an object or a namespace without labels passes is no opting in.
        takes_any = not self.raw.get("matchConditions") and self._selects("objectSelector", {}) and self.covers({})
        return hooks_pods and takes_any and self.raw.get("failurePolicy", "Fail") == "Fail"

    def covers(self, namespace_labels: Mapping[str, str]) -> bool:
        return self._selects("namespaceSelector", namespace_labels)

    def _selects(self, selector: str, labels: Mapping[str, str]) -> bool:
        return LabelSelector.model_validate(self.raw.get(selector, {})).matches(labels)


def our_webhooks(kind: Kind, configurations: Iterable[JsonObject]) -> Iterator[Webhook]:
    for configuration in configurations:
        for raw in configuration.get("webhooks", ()):
            webhook = Webhook(kind, configuration["metadata"]["name"], raw)
            # Other projects hook their own kinds under the same domain.
            if raw["name"].endswith(_DOMAIN) and (webhook.path in HOOKS or webhook.configuration.startswith(_PREFIX)):
                yield webhook


def read_certificates(encoded_pem: str) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(base64.b64decode(encoded_pem))
    except (ValueError, x509.InvalidVersion):
        return []
