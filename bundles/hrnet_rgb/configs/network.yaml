# The `compact` preset. Lists run from the finest scale (64×64) to the coarsest (8×8).
_target_: monai_hrnet.networks.hrnet.HRNet
size: 128
in_channels: 3
widths: [16, 32, 48, 64, 96]
strides: [2, 2, 2, 1, 2]
depths: [0, 1, 1, 1, 1]
feature_widths: [8, 16, 16, 32, 32]
hrb_widths: [8, 16, 16, 16, 32]
rssbs: [0, 0, 0, 1, 1]
heads: [solved, solved, solved, matched, matched]
frequencies: [8, 7, 4, 2, 0]
states: 4
