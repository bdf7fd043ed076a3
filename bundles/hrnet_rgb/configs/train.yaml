# python -m monai.bundle run --config_file configs/train.yaml --dataset_dir DATA --output_dir DIR
# DIR becomes a bundle. The same command resumes a stopped run, and torchrun shares it between processes.
dataset_dir: data
output_dir: runs/hrnet_rgb
task: rgb-nir
shares: {rgb_nir: 0.27, rgb_tir: 0.3, rgb_ir: 0.18, rgb_sar: 0.25}
invented_share: 0.2
validation_dir: $@dataset_dir + '/' + @task.replace('-', '_') + '/val'
epochs: 40
steps_per_epoch: 250
batch_size: 12
learning_rate: 0.006
initial_weights: null
seed: 0
device: cpu
num_workers: 0
compiled: false

bundle_root:
  _target_: monai_hrnet.bundles.find_bundle
  config_id: $id(__local_refs)
  written_at: null
architecture:
  _target_: monai_hrnet.bundles.read_architecture
  bundle_root: "@bundle_root"
network_def:
  _target_: monai_hrnet.bundles.build_network
  architecture: "@architecture"
  weights: "@initial_weights"
optimizer:
  _target_: monai_hrnet.training.ConvMuon
  network: "@network_def"
  lr: "@learning_rate"
train:
  dataset:
    _target_: monai_hrnet.training.PhotographPairs
    folders: "${@dataset_dir + '/' + name + '/train': share for name, share in @shares.items()}"
    channels: $@architecture['in_channels']
    invented_share: "@invented_share"
    size: $@architecture['size']
    samples_per_epoch: $@steps_per_epoch * @batch_size
    seed: "@seed"
  inferer:
    _target_: monai_hrnet.training.HRNetTrainingInferer
  objective:
    _target_: monai_hrnet.training.RegistrationObjective
    network: "@network_def"
    inferer: "@train::inferer"
    compiled: "@compiled"
    loss:
      _target_: monai_hrnet.losses.registration.HRNetLoss
  handlers:
    - _target_: monai_hrnet.training.EpochValidation
      network: "@network_def"
      folder: "@validation_dir"
      content: photograph
    - _target_: monai_hrnet.training.CurveWriter
      folder: "@output_dir"
  trainer:
    _target_: monai_hrnet.engines.trainer.ResumableTrainer
    objective: "@train::objective"
    optimizer: "@optimizer"
    dataset: "@train::dataset"
    batch_size: "@batch_size"
    max_epochs: "@epochs"
    checkpoint: $@output_dir + '/checkpoint.pt'
    device: "@device"
    num_workers: "@num_workers"
    train_handlers: "@train::handlers"
write_bundle:
  _target_: monai_hrnet.training.write_trained_bundle
  _mode_: callable
  network: "@network_def"
  architecture: "@architecture"
  source: "@bundle_root"
  folder: "@output_dir"
  config_id: $id(__local_refs)
  data: "@dataset_dir"
  initial_weights: "@initial_weights"
  task: "@task"
  verdict_dir: "@validation_dir"
initialize:
  - $torch.manual_seed(@seed)
run:
  - $@train::trainer.run()
  - $@write_bundle()
