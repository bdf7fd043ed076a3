"""`python -m monai_hrnet`, which is also how `torchrun` starts it."""

from monai_hrnet.cli.main import main

main()
