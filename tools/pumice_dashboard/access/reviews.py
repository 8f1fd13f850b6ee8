"""Asks the API server who someone is and what they may do. They ask for themselves, so it takes no right of ours."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable
from functools import partial

from pumice.api.kinds import Kind
from pumice.api.objects import JsonObject
from pumice.kube.client import Client
from pumice.kube.errors import Unreachable
from pumice_dashboard.access.memory import Clock, Memory

TRUSTED_SECONDS = 5.0
"""How long it takes at most until a withdrawn right or a refused token is noticed."""
_PATIENCE_SECONDS = 10.0
_MOST_AT_ONCE = 8
# The search for namespaces in which someone has been given a right is repeated at this pace.
_NAMESPACES_A_SECOND = 10

_WHO = Kind("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews", namespaced=False)
_ACCESS = Kind("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", namespaced=False)
_RULES = Kind("authorization.k8s.io/v1", "SelfSubjectRulesReview", "selfsubjectrulesreviews", namespaced=False)

Listable = frozenset[tuple[str, str]]
"""Groups and plurals, either of which may be `*`."""


class Reviews:
    """Every method raises KubeError rather than guess."""

    def __init__(self, client: Client, clock: Clock) -> None:
        self.client = client
        self._turns = asyncio.Semaphore(_MOST_AT_ONCE)
        self._name = Memory[str](clock)
        self._verdicts = Memory[bool](clock)
        self._listable = Memory[Listable | None](clock)
        self._found = Memory[frozenset[str]](clock)

    async def user_name(self) -> str:
        """Raises Unauthorized once the credentials are no longer accepted."""
        return await self._name.recall(_WHO, self._ask_name, TRUSTED_SECONDS)

    async def may(self, verb: str, kind: Kind, namespace: str = "") -> bool:
        namespace = namespace if kind.namespaced else ""
        # One answer for the whole cluster spares one for each namespace.
        if namespace and await self._allowed(verb, kind, ""):
            return True
        return await self._allowed(verb, kind, namespace)

    async def namespaces(self, kind: Kind, among: Collection[str]) -> frozenset[str] | None:
        if await self.may("list", kind):
            return None
        if not kind.namespaced:
            return frozenset()
        names = frozenset(among)
        seconds = max(TRUSTED_SECONDS, len(names) / _NAMESPACES_A_SECOND)
        search = partial(_those, names, partial(self._seems_listable, kind, seconds))
        found = await self._found.recall((kind, names), search, seconds)
        # Only a refusal is believed for that long: what the search has found is reviewed again.
        return await _those(found, partial(self._allowed, "list", kind))

    async def _seems_listable(self, kind: Kind, seconds: float, namespace: str) -> bool:
        """One review of a namespace's rules serves all kinds."""
        listable = await self._listable.recall(namespace, partial(self._ask_listable, namespace), seconds)
        return await self._allowed("list", kind, namespace, seconds) if listable is None else covers(listable, kind)

    async def _allowed(self, verb: str, kind: Kind, namespace: str, seconds: float = TRUSTED_SECONDS) -> bool:
        question = verb, kind, namespace
        return await self._verdicts.recall(question, partial(self._ask_access, *question), seconds)

    async def _ask_name(self) -> str:
        return str((await self._review(_WHO, {})).get("userInfo", {}).get("username", ""))

    async def _ask_access(self, verb: str, kind: Kind, namespace: str) -> bool:
        attributes = {"verb": verb, "group": kind.group, "resource": kind.plural, "namespace": namespace}
        return (await self._review(_ACCESS, {"spec": {"resourceAttributes": attributes}})).get("allowed") is True

    async def _ask_listable(self, namespace: str) -> Listable | None:
        return listable_by(await self._review(_RULES, {"spec": {"namespace": namespace}}))

    async def _review(self, kind: Kind, fields: JsonObject) -> JsonObject:
        body = {"apiVersion": kind.api_version, "kind": kind.kind, **fields}
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS), self._turns:
                return (await self.client.request("POST", kind.path(), body)).get("status") or {}
        except TimeoutError:
            raise Unreachable(f"no answer from the API server within {_PATIENCE_SECONDS:g} s") from None


async def _those(names: Iterable[str], passes: Callable[[str], Awaitable[bool]]) -> frozenset[str]:
    found, left = set(), iter(names)

    async def work() -> None:
        for name in left:
            if await passes(name):
                found.add(name)

    await asyncio.gather(*(work() for _ in range(_MOST_AT_ONCE)))
    return frozenset(found)


def listable_by(rules_status: JsonObject) -> Listable | None:
    """None if the rules are not all known, as with the authorizers of most clouds."""
    if rules_status.get("incomplete"):
        return None
    return frozenset(
        (group, resource)
        for rule in rules_status.get("resourceRules") or ()
        if not {"list", "*"}.isdisjoint(rule.get("verbs") or ())
        for group in rule.get("apiGroups") or ()
        for resource in rule.get("resources") or ()
    )


def covers(listable: Listable, kind: Kind) -> bool:
    return any((group, plural) in listable for group in (kind.group, "*") for plural in (kind.plural, "*"))
