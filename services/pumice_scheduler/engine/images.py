"""The images that a pod needs and that a node has. A node lists up to 100 long names, so only their hashes are kept."""

import struct
from functools import lru_cache

from pumice.api.objects import JsonObject

_NAME, _SIZE = struct.Struct("<q"), struct.Struct("<I")
_UNIT = 1024
_LARGEST = 2**32 - 1


def images_on(status: JsonObject) -> bytes:
    """For each name, its hash and then the image's size."""
    return b"".join(
        _NAME.pack(hash(name)) + _SIZE.pack(min(max(0, image.get("sizeBytes", 0)) // _UNIT, _LARGEST))
        for image in status.get("images") or ()
        for name in image.get("names") or ()
    )


def size_in(images: bytes, name: str) -> int:
    """In bytes; 0 if the node lacks it."""
    at = images.find(_NAME.pack(hash(name)))
    return 0 if at < 0 else int(_SIZE.unpack_from(images, at + _NAME.size)[0]) * _UNIT


def images_of(spec: JsonObject) -> tuple[str, ...]:
    """One for each container."""
    return _tagged(*[each.get("image", "") for each in (*(spec.get("initContainers") or ()), *spec["containers"])])


@lru_cache(maxsize=1024)
def _tagged(*names: str) -> tuple[str, ...]:
    return tuple(name if name.rfind(":") > name.rfind("/") else f"{name}:latest" for name in names)
