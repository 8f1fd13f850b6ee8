"""Orders HyperNodes from the leaves up, also where they form cycles."""

from collections.abc import Collection, Iterator, Mapping

Edges = Mapping[str, Collection[str]]


def parents_of(children: Edges) -> dict[str, list[str]]:
    parents: dict[str, list[str]] = {name: [] for name in children}
    for name, members in children.items():
        for member in members:
            parents[member].append(name)
    return parents


def leaves_first(children: Edges) -> Iterator[list[str]]:
    """Groups of names that all contain each other, each after the groups that it contains (Kosaraju's algorithm)."""
    parents = parents_of(children)
    seen: set[str] = set()
    finished = [name for start in children for name in _post_order(start, parents, seen)]
    seen.clear()
    for start in reversed(finished):
        if group := list(_post_order(start, children, seen)):
            yield group


def _post_order(start: str, edges: Edges, seen: set[str]) -> Iterator[str]:
    """Without recursion, since users decide how deep it goes."""
    if start in seen:
        return
    seen.add(start)
    path = [(start, iter(edges[start]))]
    while path:
        following = next((name for name in path[-1][1] if name not in seen), None)
        if following is None:
            yield path.pop()[0]
        else:
            seen.add(following)
            path.append((following, iter(edges[following])))
