# `compact` with a coarser scale added: one affine step and five non-rigid ones.
architecture::widths: [16, 32, 48, 64, 96, 96]
architecture::strides: [2, 2, 2, 1, 2, 2]
architecture::depths: [0, 1, 1, 1, 1, 1]
architecture::feature_widths: [8, 16, 16, 32, 32, 32]
architecture::hrb_widths: [8, 16, 16, 16, 32, 32]
architecture::rssbs: [0, 0, 0, 1, 1, 1]
architecture::heads: [solved, solved, solved, matched, matched, matched]
architecture::frequencies: [8, 7, 4, 2, 1, 0]
