# Shared features only: no private extractors, gates or projection, and none of their four losses.
architecture::cdap: false
