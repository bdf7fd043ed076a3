_target_: monai_hrnet.networks.hrnet.HRNet
cdap_hidden: 4
depths: [0, 0, 0]
feature_widths: [4, 4, 4]
frequencies: [4, 2, 0]
heads: [solved, solved, matched]
hrb_widths: [4, 4, 4]
in_channels: 1
rssbs: [0, 0, 0]
size: 128
states: 4
strides: [2, 2, 2]
widths: [4, 8, 8]
