# Each registration block is its convolution alone.
architecture::rssbs: [0, 0, 0, 0, 0]
