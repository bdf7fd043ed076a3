"""Many pairs at once, from a CSV or a BIDS folder."""
