# One data set alone, with the paper's number of pairs in an epoch of batches of 8.
task: rgb-sar
shares: {rgb_sar: 1}
invented_share: 0
steps_per_epoch: 438
