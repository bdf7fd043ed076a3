# python -m monai.bundle run --config_file configs/inference.yaml --fixed F --moving M --output_dir DIR
fixed: null
moving: null
output_dir: out
method: cddfuse
weights: null
palette: null
orientation: null
device: null
overwrite: false

bundle_root:
  _target_: monai_hrnet.bundles.locate.running_bundle
  name: cddfuse_pet_mri
dataset_dir: .
architecture:
  _target_: monai_hrnet.bundles.networks.read_architecture
  bundle_root: "@bundle_root"
network_def:
  _target_: monai_hrnet.bundles.networks.build_network
  architecture: "@architecture"
dataset:
  _target_: monai.data.Dataset
  data: [{fixed: "@fixed", moving: "@moving", output_dir: "@output_dir"}]
inferer:
  _target_: monai_hrnet.engines.inference.FusionInferer
  method: "@method"
  weights: "@weights"
  palette: "@palette"
  bundle: "@bundle_root"
  orientation: "@orientation"
  device: "@device"
evaluator:
  _target_: monai_hrnet.engines.inference.PairRunner
  dataset: "@dataset"
  inferer: "@inferer"
  overwrite: "@overwrite"
run:
  - $@evaluator.run()
