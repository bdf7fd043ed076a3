"""The simulated test cases. Their subject and seeds were fixed before any training, and are never tuned on."""

SUBJECT = "sub-0004"
SLICE_SEEDS = (4000, 4001, 4002)
VOLUME_SEEDS = {"usual": range(4100, 4120), "wide": range(4200, 4220)}
HARD_VOLUME_SEEDS = range(4300, 4350)
VERDICT_SEED = 4400

# These are on the heads in `heads/test`, in turn.
CLINICAL_SEEDS = range(5000, 5200)
STRANGER_SEEDS = range(5200, 5241)
POSE_SEEDS = range(5300, 5350)  # on SUBJECT
DYNAMIC_SEED = 5400
STUDY_SEED = 5500
