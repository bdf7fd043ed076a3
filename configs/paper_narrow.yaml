# The paper's design, whole but narrow enough for a CPU: its heads, two RSSBs at each scale, and its seven losses.
# It keeps `compact`'s widths and recipe, so that the two compare. Put it over hrnet_pet_mri's train.yaml.
architecture::rssbs: [2, 2, 2, 2, 2]
architecture::heads: [flow, flow, flow, flow, rigid]
architecture::frequencies: [0, 0, 0, 0, 0]
architecture::hrb_activation: false
train::objective::loss::as_published: true
