# Trains the thermal weights further on scenes with more varied light, shape and blend. Give --initial_weights.
task: rgb-tir
shares: {rgb_nir: 0.15, rgb_tir: 0.85}
invented_share: 0.1
epochs: 34
learning_rate: 0.003
seed: 3
train::dataset::relit_share: 0.7
train::dataset::reshaped_share: 0.6
train::dataset::blended_share: 0.35
train::trainer::decay_share: 0.8
