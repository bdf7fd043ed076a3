"""The values that options take. This imports nothing, so that `--help` is quick."""

TRANSFORMS = ("rigid", "affine", "hybrid")
PLANES = ("sagittal", "coronal", "axial")  # in the order of the world axes that they are normal to
OUTPUT_GRIDS = ("mri", "pet", "header")
FUSION_METHODS = ("cddfuse", "max", "mean")
BUNDLE_OF_TASK = {
    "pet-mri": "hrnet_pet_mri",
    "rgb-nir": "hrnet_rgb",
    "rgb-tir": "hrnet_rgb",
    "rgb-ir": "hrnet_rgb",
    "rgb-sar": "hrnet_rgb",
}
FUSION_BUNDLE = "cddfuse_pet_mri"
BUNDLES = (*dict.fromkeys(BUNDLE_OF_TASK.values()), FUSION_BUNDLE)
OPACITY = 0.6  # of the PET over the MRI, in a fused volume's picture
