# Tunes the jointly trained RGB network to one sensor. Give --task and --initial_weights.
shares: "${@task.replace('-', '_'): 1}"
invented_share: 0.05
epochs: 3
learning_rate: 0.0015
seed: 1
train::trainer::decay_share: 1
