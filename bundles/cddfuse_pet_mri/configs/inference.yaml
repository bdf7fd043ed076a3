# python -m monai.bundle run --config_file configs/inference.yaml --fixed F --moving M --output_dir DIR
# For many pairs give --pairs, a CSV or a datalist. Each gets a folder in DIR.
fixed: null
moving: null
pairs: null
dataset_dir: .
output_dir: out
method: cddfuse
weights: null
palette: null
plane: axial
window: null
opacity: 0.6
orientation: null
device: null
overwrite: false

bundle_root:
  _target_: monai_hrnet.bundles.find_bundle
  config_id: $id(__local_refs)
  written_at: null
architecture:
  _target_: monai_hrnet.bundles.read_architecture
  bundle_root: "@bundle_root"
checkpoint: $@weights or @bundle_root + '/models/model.pt'
network_def:
  _target_: monai_hrnet.bundles.build_network
  architecture: "@architecture"
  weights: "@checkpoint"
network:
  _target_: monai_hrnet.bundles.for_inference
  network: "@network_def"
  device: "@device"

datalist:
  _target_: monai_hrnet.engines.inference.pair_items
  fixed: "@fixed"
  moving: "@moving"
  pairs: "@pairs"
  dataset_dir: "@dataset_dir"
  output_dir: "@output_dir"
preprocessing:
  _target_: monai_hrnet.transforms.ReadPaird
  orientation: "@orientation"
dataset:
  _target_: monai.data.Dataset
  data: "@datalist"
  transform: "@preprocessing"
inferer:
  _target_: monai_hrnet.engines.inference.FusionInferer
  method: "@method"
  palette: "@palette"
  plane: "@plane"
  window: "@window"
  opacity: "@opacity"
  orientation: "@orientation"
postprocessing:
  _target_: monai_hrnet.transforms.SaveResultd
  overwrite: "@overwrite"
evaluator:
  _target_: monai_hrnet.engines.inference.PairRunner
  dataset: "@dataset"
  network: "@network"
  inferer: "@inferer"
  postprocessing: "@postprocessing"
run:
  - $@evaluator.run()
