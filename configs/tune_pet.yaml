# The second stage of the PET-MRI weights: most PETs get a thinner cortex than the labels have. Give --initial_weights.
train::dataset::thinned_share: 0.7
epochs: 8
learning_rate: 0.002
seed: 1
train::trainer::decay_share: 1
