#!/usr/bin/env bash
# Installs the wheel, and then the git repository, in new environments outside the checkout, and uses each.
set -euo pipefail
repository="$(cd "$(dirname "$0")/.." && pwd)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
python="python$(cat "$repository/.python-version")"
unset PYTHONPATH

"$python" -m pip wheel -q --no-deps -w "$work/wheel" "$repository"
for source in "$work"/wheel/*.whl "git+file://$repository"; do
  cd "$(mktemp -d -p "$work")"
  "$python" -m venv venv
  venv/bin/pip install -q --no-compile "$source"
  # From here on, any download would fail.
  offline=(env http_proxy=http://127.0.0.1:9 https_proxy=http://127.0.0.1:9 no_proxy=)
  "${offline[@]}" venv/bin/monai-hrnet demo
  "${offline[@]}" venv/bin/monai-hrnet register demo/mri.nii.gz demo/pet.nii.gz -o by_command
  "${offline[@]}" venv/bin/monai-hrnet bundle hrnet_pet_mri -o copied
  "${offline[@]}" venv/bin/python -m monai.bundle run --config_file copied/configs/inference.yaml \
    --fixed demo/mri.nii.gz --moving demo/pet.nii.gz --output_dir by_bundle
  cmp by_command/transform.tfm by_bundle/transform.tfm
  echo "Works from $source"
done
