"""The first and the last step of a bundle's inference: reading a pair as the command line does, and saving."""

from collections.abc import Hashable, Mapping
from typing import Any

from monai.config import KeysCollection
from monai.transforms import MapTransform

from monai_hrnet.io.read import read_image


class ReadPaird(MapTransform):
    """Opens the paths at `keys`, with their sidecars. Unlike `LoadImaged`, it reads a dynamic scan frame by frame."""

    def __init__(
        self,
        keys: KeysCollection = ("fixed", "moving"),
        orientation: str | None = None,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.orientation = orientation

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        return {
            **data,
            **{key: read_image(data[key], self.orientation, f"{key} image") for key in self.key_iterator(data)},
        }


class SaveResultd(MapTransform):
    """Saves the registration or the fusion at `key` to the folder at `folder_key`."""

    def __init__(
        self,
        key: str = "pred",
        folder_key: str = "output_dir",
        overwrite: bool = False,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(key, allow_missing_keys)
        self.folder_key, self.overwrite = folder_key, overwrite

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        for key in self.key_iterator(data):
            data[key].save(data[self.folder_key], self.overwrite)
        return dict(data)
