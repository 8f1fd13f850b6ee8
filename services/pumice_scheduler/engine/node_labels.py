"""Selectors evaluated for all nodes at once. A label is a column of hashes, so a new selector needs no loop."""

from collections.abc import Iterable

import numpy as np

from pumice.api.selectors import LabelSelector, NodeSelectorTerm, Requirement
from pumice_scheduler.engine.nodes import Column, Mask, NodeView

_ABSENT = 0


def everywhere(nodes: NodeView) -> Mask:
    return np.ones(len(nodes), np.bool_)


def named(nodes: NodeView, name: str) -> Mask:
    return _is_among(nodes.derived(named, lambda node: _code(node.name)), (name,))


def label_codes(nodes: NodeView, key: str) -> Column:
    """Equal for equal values, and 0 for a node without the label."""
    return nodes.derived((labelled, key), lambda node: _code(node.labels.get(key)))


def labelled(nodes: NodeView, key: str, values: Iterable[str] | None = None) -> Mask:
    """The nodes that have the label with one of these values, or with any."""
    codes = label_codes(nodes, key)
    return codes != _ABSENT if values is None else _is_among(codes, values)


def matching_terms(nodes: NodeView, terms: Iterable[NodeSelectorTerm] | None) -> Mask:
    """The nodes that match any term. None stands for all nodes."""
    if terms is None:
        return everywhere(nodes)
    matches = ~everywhere(nodes)
    for term in terms:
        masks = [_meeting(nodes, requirement) for requirement in term.match_expressions]
        masks += [_meeting_by_name(nodes, requirement) for requirement in term.match_fields]
        if masks:
            matches |= np.logical_and.reduce(masks)
    return matches


def matching_selector(nodes: NodeView, selector: LabelSelector) -> Mask:
    matches = everywhere(nodes)
    for key, value in selector.match_labels.items():
        matches &= labelled(nodes, key, (value,))
    for requirement in selector.match_expressions:
        matches &= _meeting(nodes, requirement)
    return matches


def _meeting(nodes: NodeView, requirement: Requirement) -> Mask:
    if requirement.operator == "In":
        return labelled(nodes, requirement.key, requirement.values)
    return nodes.derived((_meeting, requirement), lambda node: requirement.matches(node.labels)).astype(np.bool_)


def _meeting_by_name(nodes: NodeView, requirement: Requirement) -> Mask:
    """The name is the only field that a term may test, with In or NotIn and one value."""
    has_name = named(nodes, requirement.values[0] if requirement.values else "")
    return has_name if requirement.operator == "In" else ~has_name


def _is_among(codes: Column, values: Iterable[str]) -> Mask:
    wanted = [_code(value) for value in values]
    among: Mask = codes == wanted[0] if len(wanted) == 1 else np.isin(codes, wanted)
    return among


def _code(value: str | None) -> int:
    return _ABSENT if value is None else hash(value) | 1
