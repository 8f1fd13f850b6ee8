"""The bitmaps give what a plain scan of the rows would."""

import random
from collections import Counter

import pytest

from pumice_dashboard.cache.listing import Listing, Traits


def traits(row):
    time, colour, text = row
    return Traits(time, {"colour": colour}, text)


def word(dice, longest):
    return "".join(dice.choices("abc", k=dice.randint(1, longest)))


@pytest.mark.parametrize("seed", range(5))
def test_any_history_of_changes_is_answered_as_by_a_scan(seed):
    dice, listing, rows = random.Random(seed), Listing(traits), {}
    for time in range(2000):  # enough removals for the gaps to be closed on the way
        name = dice.randrange(60)
        if dice.random() < 0.4:
            rows.pop(name, None)
        else:
            rows[name] = (rows.get(name, (time,))[0], dice.choice("rgb"), word(dice, 7))
        listing.put(name, rows.get(name))
        if time % 10:
            continue
        colours, wanted, skip = dice.sample("rgbx", 2), word(dice, 4), dice.randrange(8)
        found = listing.containing(wanted, listing.having("colour", colours))
        scanned = sorted(row for row in rows.values() if row[1] in colours and wanted in row[2])
        assert listing.oldest(found, 5, skip) == scanned[skip : skip + 5]
        assert listing.newest(found, 5, skip) == scanned[::-1][skip : skip + 5]
        assert listing.counts("colour", found) == Counter(row[1] for row in scanned)
        assert listing.having("colour", None).bit_count() == len(listing) == len(rows)


def test_rows_that_came_out_of_order_are_sorted_on_request():
    listing = Listing(traits)
    for time in (2, 3, 1):
        listing.put(time, (time, "r", ""))
    listing.sort()
    assert [row[0] for row in listing.newest(listing.having("colour", None), 9)] == [3, 2, 1]
