# `compact` without its coarsest scale: one affine step and three non-rigid ones.
architecture::widths: [16, 32, 48, 64]
architecture::strides: [2, 2, 2, 1]
architecture::depths: [0, 1, 1, 1]
architecture::feature_widths: [8, 16, 16, 32]
architecture::hrb_widths: [8, 16, 16, 16]
architecture::rssbs: [0, 0, 0, 1]
architecture::heads: [solved, solved, solved, matched]
architecture::frequencies: [8, 7, 4, 0]
