# One batch norm for both modalities.
architecture::msbn: false
