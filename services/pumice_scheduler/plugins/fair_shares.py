"""Divides one resource among queues by weight."""

import math
from collections.abc import Sequence
from typing import NamedTuple

OVERWHELMING = 10_000
"""A queue that is outweighed by this factor gets only what is left. Its crumb would cost the other a whole pod."""


class Claim(NamedTuple):
    weight: int
    floor: int
    """The queue's guarantee, which it gets whether it asks or not."""
    ceiling: float
    """The most that it asks for and may have."""


def divide(total: float, claims: Sequence[Claim]) -> list[float]:
    """In rounds: what is left goes by weight to the queues that can still take more."""
    shares = [0.0] * len(claims)
    taking = list(range(len(claims)))
    remaining = float(total)
    while taking:
        heaviest = max(claims[index].weight for index in taking)
        weights = {index: claims[index].weight for index in taking if claims[index].weight * OVERWHELMING > heaviest}
        whole = sum(weights.values())
        for index in taking:
            _, floor, ceiling = claims[index]
            shares[index] = max(floor, min(shares[index] + remaining * weights.get(index, 0) / whole, ceiling))
        remaining = total - sum(shares)
        if remaining < 0 and (others := _above_their_floors(claims, shares)):
            # Guarantees took more than their weights gave them. That comes out of the others' shares.
            rest = total - sum(shares) + sum(shares[index] for index in others)
            for index, share in zip(others, divide(max(0, rest), [claims[index] for index in others]), strict=True):
                shares[index] = share
            break
        unsated = [index for index in taking if shares[index] < claims[index].ceiling]
        # If nobody reached a ceiling, everything was handed out.
        if remaining <= 0 or len(unsated) == len(taking):
            break
        taking = unsated
    # A rounding error must not cost a queue its last pod.
    return [round(share) if math.isclose(share, round(share), rel_tol=1e-12) else share for share in shares]


def _above_their_floors(claims: Sequence[Claim], shares: Sequence[float]) -> list[int]:
    """Empty if no guarantee has raised a share."""
    above = [index for index, claim in enumerate(claims) if not claim.floor or shares[index] > claim.floor]
    return above if len(above) < len(claims) else []
