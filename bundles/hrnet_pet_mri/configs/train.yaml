bundle_root: bundles/hrnet_pet_mri
dataset_dir: data
output_dir: runs/hrnet_pet_mri
device: cpu
subjects: [sub-0002, sub-0003, sub-0006, sub-0007]
initial_weights: null
epochs: 64
steps_per_epoch: 250
batch_size: 12
learning_rate: 0.006
seed: 0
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
  trainer:
    _target_: monai_hrnet.engines.trainer.ResumableTrainer
    objective: "@train::objective"
    optimizer: "@optimizer"
    dataset: "@train::dataset"
    batch_size: "@batch_size"
    max_epochs: "@epochs"
    checkpoint: $@output_dir + '/checkpoint.pt'
    device: "@device"
initialize:
  - $torch.manual_seed(@seed)
run:
  - $@train::trainer.run()
