# python -m monai.bundle run --config_file configs/train.yaml --dataset_dir DATA --output_dir DIR
# DIR becomes a bundle. The same command resumes a stopped run, and torchrun shares it between processes.
dataset_dir: data
output_dir: runs/hrnet_pet_mri
task: pet-mri
subjects: [sub-0002, sub-0003, sub-0006, sub-0007]
validation_dir: $@dataset_dir + '/pet_mri/val'
epochs: 64
steps_per_epoch: 250
batch_size: 12
learning_rate: 0.006
initial_weights: null
seed: 0
device: cpu
num_workers: 0

bundle_root:
  _target_: monai_hrnet.bundles.locate.running_bundle
  name: hrnet_pet_mri
architecture:
  _target_: monai_hrnet.bundles.networks.read_architecture
  bundle_root: "@bundle_root"
network_def:
  _target_: monai_hrnet.bundles.networks.build_network
  architecture: "@architecture"
  weights: "@initial_weights"
optimizer:
  _target_: monai_hrnet.engines.muon.ConvMuon
  network: "@network_def"
  lr: "@learning_rate"
train:
  dataset:
    _target_: monai_hrnet.data.simulated.SimulatedSlices
    subjects: "$[@dataset_dir + '/brains/' + subject for subject in @subjects]"
    size: $@architecture['size']
    samples_per_epoch: $@steps_per_epoch * @batch_size
    seed: "@seed"
  inferer:
    _target_: monai_hrnet.engines.objectives.HRNetTrainingInferer
  objective:
    _target_: monai_hrnet.engines.objectives.RegistrationObjective
    network: "@network_def"
    inferer: "@train::inferer"
    loss:
      _target_: monai_hrnet.losses.registration.HRNetLoss
  handlers:
    - _target_: monai_hrnet.engines.handlers.EpochValidation
      network: "@network_def"
      folder: "@validation_dir"
      content: pet
    - _target_: monai_hrnet.engines.handlers.CurveWriter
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
  _target_: monai_hrnet.bundles.trained.write_trained_bundle
  _mode_: callable
  network: "@network_def"
  architecture: "@architecture"
  source: "@bundle_root"
  folder: "@output_dir"
  data: "@dataset_dir"
  initial_weights: "@initial_weights"
  task: "@task"
initialize:
  - $torch.manual_seed(@seed)
run:
  - $@train::trainer.run()
  - $@write_bundle()
