"""Registration as a step in a MONAI pipeline."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from monai.data import MetaTensor
from monai.transforms import MapTransform, Transform

from monai_hrnet.results.registration import Registrar, warn_if_suspect
from monai_hrnet.results.result import Result


class RegisterPair(Transform):
    """From (fixed, moving), the moving image on the fixed grid, with `meta["verdict"]`. Options are `register`'s."""

    def __init__(self, **options: Any) -> None:
        self.registrar = Registrar(**options)

    def register(self, fixed: Any, moving: Any) -> Result:
        result = self.registrar(fixed, moving)
        warn_if_suspect(result.quality)
        result.registered.meta["verdict"] = result.quality.verdict
        return result

    def __call__(self, data: Sequence[Any]) -> MetaTensor:
        return self.register(*data).registered


class RegisterPaird(MapTransform):
    """Adds `output_key`, and the verdict under `verdict_key`. Images at `also_keys` are carried along in place."""

    def __init__(
        self,
        keys: Sequence[str] = ("fixed", "moving"),
        output_key: str = "registered",
        verdict_key: str = "verdict",
        also_keys: Sequence[str] = (),
        **options: Any,
    ) -> None:
        super().__init__(keys)
        self.output_key, self.verdict_key, self.also_keys = output_key, verdict_key, also_keys
        self.pair = RegisterPair(**options)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        result = self.pair.register(*(data[key] for key in self.keys))
        carried = {key: result.apply(data[key]) for key in self.also_keys}
        return {**data, **carried, self.output_key: result.registered, self.verdict_key: result.quality.verdict}  # type: ignore[dict-item]
