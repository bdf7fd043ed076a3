# python -m monai.bundle run --config_file configs/train.yaml --dataset_dir DATA --output_dir DIR
# DIR becomes a bundle. The same command resumes a stopped run, and torchrun shares it between processes.
imports: [$import glob]
dataset_dir: data
output_dir: runs/hrnet_pet_mri
task: pet-mri
brains: [sub-0002, sub-0003, sub-0006, sub-0007]
validation_dir: $@dataset_dir + '/pet_mri/val'
epochs: 125
steps_per_epoch: 500
batch_size: 16
learning_rate: 0.003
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
    _target_: monai_hrnet.training.SimulatedSlices
    subjects: "$[@dataset_dir + '/brains/' + name for name in @brains] + sorted(glob.glob(@dataset_dir + '/heads/train/*'))"
    thinned_share: 0.45
    pool: 40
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
      feature_pairs: 3
  handlers:
    - _target_: monai_hrnet.training.EpochValidation
      network: "@network_def"
      folder: "@validation_dir"
      content: pet
      most: 60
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
