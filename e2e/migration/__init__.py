"""Taking over from Volcano, and handing back. No Volcano runs: these modules stand in for it."""
