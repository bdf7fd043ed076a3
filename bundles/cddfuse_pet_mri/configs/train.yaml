# python -m monai.bundle run --config_file configs/train.yaml --dataset_dir DATA --output_dir DIR
# DIR becomes a bundle. The same command resumes a stopped run, and torchrun shares it between processes.
dataset_dir: data
output_dir: runs/cddfuse_pet_mri
subjects: [sub-0002, sub-0003, sub-0006, sub-0007]
epochs: 9
steps_per_epoch: 300
batch_size: 4
learning_rate: 0.006
initial_weights: null
seed: 0
device: cpu
num_workers: 0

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
    _target_: monai_hrnet.training.FusionPatches
    subjects: "$[@dataset_dir + '/brains/' + subject for subject in @subjects]"
    patch: 48
    samples_per_epoch: $@steps_per_epoch * @batch_size
    seed: "@seed"
  inferer:
    _target_: monai_hrnet.training.FusionTrainingInferer
  objective:
    _target_: monai_hrnet.training.FusionObjective
    network: "@network_def"
    inferer: "@train::inferer"
    first_phase: 0.1
    loss:
      _target_: monai_hrnet.losses.fusion.FusionLoss
      brightness_weight: 14.0
      edge_weight: 45.0
      information_weight: 6.0
      structure_weight: 30.0
      black_weight: 3.0
  handlers:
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
initialize:
  - $torch.manual_seed(@seed)
run:
  - $@train::trainer.run()
  - $@write_bundle()
