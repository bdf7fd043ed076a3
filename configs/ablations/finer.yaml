# `compact` with one more scale, at the input's own 128×128.
architecture::widths: [8, 16, 32, 48, 64, 96]
architecture::strides: [1, 2, 2, 2, 1, 2]
architecture::depths: [0, 0, 1, 1, 1, 1]
architecture::feature_widths: [4, 8, 16, 16, 32, 32]
architecture::hrb_widths: [4, 8, 16, 16, 16, 32]
architecture::rssbs: [0, 0, 0, 0, 1, 1]
architecture::heads: [solved, solved, solved, solved, matched, matched]
architecture::frequencies: [8, 8, 7, 4, 2, 0]
