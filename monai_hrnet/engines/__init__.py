"""MONAI's inferers and Ignite engines, as thin layers that the bundles' configs wire up."""
