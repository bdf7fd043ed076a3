# python -m monai.bundle run --config_file configs/evaluate.yaml --dataset_dir PAIRS --output_dir DIR
dataset_dir: data
output_dir: evaluation
method: cddfuse
weights: null
device: null
overwrite: false

bundle_root:
  _target_: monai_hrnet.bundles.locate.running_bundle
  name: cddfuse_pet_mri
evaluate:
  _target_: monai_hrnet.workflows.evaluate.evaluate_fusion
  _mode_: callable
  data: "@dataset_dir"
  output: "@output_dir"
  fuser:
    _target_: monai_hrnet.pipeline.fusion.Fuser
    method: "@method"
    weights: "@weights"
    bundle: "@bundle_root"
    device: "@device"
  overwrite: "@overwrite"
run:
  - $print(@evaluate())
