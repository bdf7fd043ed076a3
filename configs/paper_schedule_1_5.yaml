# Over paper.yaml: one rigid step and five non-rigid ones.
architecture::widths: [64, 128, 256, 512, 1024, 1024]
architecture::strides: [2, 2, 2, 2, 2, 2]
architecture::depths: [2, 2, 2, 3, 3, 3]
architecture::feature_widths: [32, 64, 128, 256, 384, 384]
architecture::hrb_widths: [48, 96, 192, 384, 864, 864]
architecture::rssbs: [2, 2, 2, 2, 2, 2]
architecture::heads: [flow, flow, flow, flow, flow, rigid]
architecture::frequencies: [0, 0, 0, 0, 0, 0]
