"""How a scheduler is set up. The leader shows this on the root Queue, so that tools can decide as it does."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256

import orjson
import yaml

from pumice.api.keys import DEFAULT_QUEUE, DEFAULT_SCHEDULER_NAME, SCHEDULER_PROFILE_PREFIX
from pumice.api.objects import JsonObject, Key
from pumice_scheduler.engine.assembly import assemble
from pumice_scheduler.engine.configuration import DEFAULT, Configuration, Entry, parse_configuration
from pumice_scheduler.engine.facts.shards import Sharding
from pumice_scheduler.engine.promises import GateSettings
from pumice_scheduler.engine.state import State
from pumice_scheduler.engine.storage.inputs import StorageSettings
from pumice_scheduler.shell.caches import Scope

MAX_BYTES = 32 * 2**10
"""All annotations of an object share 256 KiB, and the fairshare plugin's record needs most of that."""

_VERSION = 1
_FITS_A_KEY = re.compile(r"[-\w.]{0,52}[^\W_]", re.ASCII)
_SECRET_NAME = re.compile(r"password|token|secret", re.IGNORECASE)
_URL = re.compile(r"(\w+://)(?:[^/]*@)?([^?#]*).*", re.DOTALL)


@dataclass(frozen=True)
class Profile:
    configuration: bytes = DEFAULT
    scope: Scope = field(default_factory=lambda: Scope((DEFAULT_SCHEDULER_NAME,), DEFAULT_QUEUE, ()))
    priorities: bool = True
    gates: GateSettings | None = None
    storage: StorageSettings = field(default_factory=StorageSettings)
    sharding: Sharding | None = None
    claims: bool = True


def annotation_name(scope: Scope) -> str:
    """Each scheduler has its own, after the first name that it answers to."""
    name = next(iter(scope.scheduler_names))
    return SCHEDULER_PROFILE_PREFIX + (name if _FITS_A_KEY.fullmatch(name) else sha256(name.encode()).hexdigest()[:16])


def encode(profile: Profile, configuration: Configuration) -> str:
    """The flags of `profile` with the configuration in force, less its comments and whatever may be a credential."""
    document = {
        "version": _VERSION,
        "schedulerNames": list(profile.scope.scheduler_names),
        "defaultQueue": profile.scope.default_queue,
        "nodeSelector": list(profile.scope.node_labels),
        "priorityClass": profile.priorities,
        "resourceClaims": profile.claims,
        "queueGateTimeout": profile.gates.timeout if profile.gates else None,
        "csiStorage": profile.storage.checks_capacity,
        "ignoredProvisioners": sorted(profile.storage.ignored_provisioners),
        "configuration": _as_file(configuration),
    }
    if sharding := profile.sharding:
        document["shard"] = {"name": sharding.key.name, "mode": "hard" if sharding.is_hard else "soft"}
    return orjson.dumps(document, default=str).decode()


def shown_profile(root: JsonObject, scheduler_name: str | None = None) -> Profile | None:
    """What the root Queue says of the scheduler of that name; without a name, of `volcano` or else the first."""
    annotations = root["metadata"].get("annotations") or {}
    texts = (annotations[name] for name in sorted(annotations) if name.startswith(SCHEDULER_PROFILE_PREFIX))
    profiles = [profile for text in texts if (profile := _decode(text))]
    wanted = [each for each in profiles if (scheduler_name or DEFAULT_SCHEDULER_NAME) in each.scope.scheduler_names]
    return next(iter(wanted if wanted or scheduler_name else profiles), None)


def _decode(text: str) -> Profile | None:
    """None for what this release cannot run: a later format, a plugin that is not installed here, or garbage."""
    try:
        document = orjson.loads(text)
        if document["version"] != _VERSION:
            return None
        configuration = yaml.safe_dump(document["configuration"], sort_keys=False).encode()
        assemble(parse_configuration(configuration), State())
        labels = tuple((str(key), str(value)) for key, value in document["nodeSelector"])
        timeout, shard = document["queueGateTimeout"], document.get("shard")
        names = tuple(map(str, document["schedulerNames"]))
        return Profile(
            configuration,
            Scope(names, str(document["defaultQueue"]), labels),
            bool(document["priorityClass"]),
            GateSettings(float(timeout)) if timeout else None,
            StorageSettings(bool(document["csiStorage"]), frozenset(map(str, document["ignoredProvisioners"]))),
            Sharding(Key("", str(shard["name"])), shard["mode"] == "hard", names) if shard else None,
            bool(document.get("resourceClaims", True)),
        )
    except (KeyError, RecursionError, TypeError, ValueError):
        return None


def _as_file(configuration: Configuration) -> JsonObject:
    file: JsonObject = {
        "actions": ", ".join(action.name for action in configuration.actions),
        "tiers": [{"plugins": [_as_entry(plugin) for plugin in tier]} for tier in configuration.tiers],
    }
    if configured := [_as_entry(action) for action in configuration.actions if action.arguments]:
        file["configurations"] = configured
    return file


def _as_entry(entry: Entry) -> JsonObject:
    return {"name": entry.name, **entry.switches} | ({"arguments": _public(entry.arguments)} if entry.arguments else {})


def _public(value: object) -> object:
    match value:
        case Mapping():
            return {str(name): _public(each) for name, each in value.items() if not _SECRET_NAME.search(str(name))}
        case list():
            return [_public(each) for each in value]
        case str() if url := _URL.fullmatch(value.strip()):
            return url[1] + url[2]
        case int() if abs(value) >= 2**63:
            return str(value)
    return value
