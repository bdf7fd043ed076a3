# One data set alone, with the paper's number of pairs in an epoch of batches of 8.
task: rgb-tir
shares: {rgb_tir: 1}
invented_share: 0
steps_per_epoch: 375
