# The `paper` preset and its recipe, over bundles/hrnet_rgb/configs/train.yaml or hrnet_pet_mri's. It needs a GPU.
# The paper gives no widths or depths; these come to its size. Add one of data/*.yaml for the data set.
architecture::size: 256
architecture::widths: [64, 128, 256, 512, 1024]
architecture::strides: [2, 2, 2, 2, 2]
architecture::depths: [2, 2, 2, 3, 3]
architecture::feature_widths: [32, 64, 128, 256, 384]
architecture::hrb_widths: [48, 96, 192, 384, 864]
architecture::rssbs: [2, 2, 2, 2, 2]
architecture::heads: [flow, flow, flow, flow, rigid]
architecture::frequencies: [0, 0, 0, 0, 0]
architecture::states: 16
architecture::cdap_kernel: 3
architecture::cdap_hidden: 64
architecture::hrb_activation: false
train::objective::loss::as_published: true
train::objective::loss::feature_pairs: null
train::inferer::bfloat16: false
train::trainer::warm_up_steps: 0
train::trainer::max_gradient_norm: .inf
optimizer:
  _target_: torch.optim.Adam
  params: $@network_def.parameters()
  lr: "@learning_rate"
learning_rate: 1.0e-4
train::trainer::decay_share: 0
batch_size: 8
epochs: 100
steps_per_epoch: 375
device: cuda
num_workers: 4
