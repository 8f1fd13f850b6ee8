"""What `lldpctl` prints for some cables, each (interface, chassis ID, system name or None, enabled capability)."""

import json

CAPABILITIES = ("Bridge", "Router", "Station")


def _chassis(identity, capability):
    listed = [{"type": each, "enabled": each == capability} for each in CAPABILITIES]
    return {"id": {"type": "mac", "value": identity}} | ({"capability": listed} if capability else {})


def as_json(*cables):
    def interface(name, identity, system, capability):
        chassis = _chassis(identity, capability)
        port = {"id": {"type": "ifname", "value": "swp1"}, "ttl": "120"}
        return {name: {"via": "LLDP", "chassis": {system: chassis} if system else chassis, "port": port}}

    listed = [interface(*cable) for cable in cables]
    return json.dumps({"lldp": {"interface": listed if len(listed) > 1 else listed[0]} if listed else {}}).encode()


def as_json0(*cables):
    def interface(name, identity, system, capability):
        chassis = _chassis(identity, capability)
        chassis |= {"id": [chassis["id"]]} | ({"name": [{"value": system}]} if system else {})
        port = {"id": [{"type": "ifname", "value": "swp1"}], "ttl": [{"value": "120"}]}
        return {"name": name, "via": "LLDP", "chassis": [chassis], "port": [port]}

    return json.dumps({"lldp": [{"interface": [interface(*cable) for cable in cables]} if cables else {}]}).encode()
