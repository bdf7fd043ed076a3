# One data set alone, with the paper's number of pairs in an epoch of batches of 8.
task: rgb-nir
shares: {rgb_nir: 1}
invented_share: 0
steps_per_epoch: 375
