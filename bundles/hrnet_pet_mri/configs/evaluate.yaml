# python -m monai.bundle run --config_file configs/evaluate.yaml --dataset_dir PAIRS --output_dir DIR
dataset_dir: data
output_dir: evaluation
task: pet-mri
protocol: null
transform: null
plane: null
fusion: false
palette: null
draws: 1
seed: 0
device: null
overwrite: false

bundle_root:
  _target_: monai_hrnet.bundles.find_bundle
  config_id: $id(__local_refs)
  written_at: null
fuser:
  _target_: monai_hrnet.fusion.fuser.Fuser
  _disabled_: $not @fusion
  palette: "@palette"
  device: "@device"
evaluate:
  _target_: monai_hrnet.evaluation.evaluate.evaluate_registration
  _mode_: callable
  data: "@dataset_dir"
  output: "@output_dir"
  transform: "@transform"
  plane: "@plane"
  fuser: "@fuser"
  task: "@task"
  bundle: "@bundle_root"
  device: "@device"
  protocol: "@protocol"
  palette: "@palette"
  draws: "@draws"
  seed: "@seed"
  overwrite: "@overwrite"
run:
  - $print(@evaluate())
