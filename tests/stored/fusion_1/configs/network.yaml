# A narrow CDDFuse. The published one has width 64, 8 heads, 4 blocks and 3 detail nodes.
_target_: monai_hrnet.networks.cddfuse.CDDFuse
width: 16
heads: 2
blocks: 1
detail_nodes: 1
