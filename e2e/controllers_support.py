"""What the controllers' tests share."""

from pumice.api.kinds import COMMAND


def command(kind, name, action):
    """A Command as vcctl makes one."""
    return {
        "apiVersion": COMMAND.api_version,
        "kind": COMMAND.kind,
        "metadata": {"generateName": f"{name}-{action.lower()}-", "namespace": "default"},
        "action": action,
        "target": {"apiVersion": kind.api_version, "kind": kind.kind, "name": name, "uid": "not-compared"},
    }
