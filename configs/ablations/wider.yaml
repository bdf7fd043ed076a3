# `compact` with half as many channels again.
architecture::widths: [24, 48, 72, 96, 144]
architecture::feature_widths: [12, 24, 24, 48, 48]
architecture::hrb_widths: [12, 24, 24, 24, 48]
