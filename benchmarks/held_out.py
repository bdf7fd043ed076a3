"""The simulated test cases. Their subject and seeds were fixed before any training, and are never tuned on."""

SUBJECT = "sub-0004"
SLICE_SEEDS = (4000, 4001, 4002)
VOLUME_SEEDS = {"usual": range(4100, 4120), "wide": range(4200, 4220)}
HARD_VOLUME_SEEDS = range(4300, 4350)
VERDICT_SEED = 4400
