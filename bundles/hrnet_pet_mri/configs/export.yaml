# python -m monai.bundle run --config_file configs/export.yaml --output_dir DIR
# Needs the onnx extra.
output_dir: exported
task: pet-mri
size: 128
overwrite: false

bundle_root:
  _target_: monai_hrnet.bundles.find_bundle
  config_id: $id(__local_refs)
  written_at: null
export:
  _target_: monai_hrnet.bundles.export_network
  _mode_: callable
  bundle_root: "@bundle_root"
  folder: "@output_dir"
  size: "@size"
  task: "@task"
  overwrite: "@overwrite"
run:
  - $@export()
