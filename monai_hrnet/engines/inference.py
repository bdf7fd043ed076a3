"""The pipeline as MONAI's inferers and engine, which the bundles' inference configs wire up."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ignite.engine import Engine
from monai.engines import Evaluator
from monai.inferers import Inferer

from monai_hrnet.engines.evaluator import one_by_one
from monai_hrnet.errors import EXIT_SUSPECT, InputError, UsageError, exit_code, one_line
from monai_hrnet.fusion.fuser import Fuser
from monai_hrnet.networks.hrnet import HRNet
from monai_hrnet.results.registration import Registrar, warn_if_suspect
from monai_hrnet.results.result import Result


class SliceWiseInferer(Inferer):
    """Registers (fixed, moving): pictures as they are, and volumes slice by slice. Options are `register`'s.

    A `network` that is given takes the place of the bundle's, and is judged by the bundle's limits.
    """

    def __init__(self, **options: Any) -> None:
        self.registrar = Registrar(**options)

    def __call__(self, inputs: Sequence[Any], network: HRNet | None = None) -> Result:  # type: ignore[override]
        model = self.registrar.model
        fixed, moving = inputs
        result = self.registrar(
            fixed, moving, replace(model, network=network.eval(), weights_id="given") if network else model
        )
        warn_if_suspect(result.quality)
        return result

    def into_folder(self, fixed: Any, moving: Any, folder: str, overwrite: bool) -> bool:
        """Returns whether the result is good."""
        quality = self.registrar.into_folder(fixed, moving, folder, overwrite).quality
        warn_if_suspect(quality)
        return quality.is_good


class FusionInferer(Inferer):
    """Fuses (fixed, registered). Options are `Fuser`'s."""

    def __init__(self, **options: Any) -> None:
        self.fuser = Fuser(**options)

    def __call__(self, inputs: Sequence[Any], network: None = None) -> Any:  # type: ignore[override]
        return self.fuser(*inputs)

    def into_folder(self, fixed: Any, moving: Any, folder: str, overwrite: bool) -> bool:
        self.fuser.into_folder(fixed, moving, folder, overwrite)
        return True


class PairRunner(Evaluator):
    """Writes a folder for each item of `dataset`, which has `fixed`, `moving` and `output_dir`.

    Under `python -m monai.bundle` it ends with the command line's messages and exit codes.
    """

    def __init__(
        self, dataset: Sequence[Mapping[str, Any]], inferer: SliceWiseInferer | FusionInferer, overwrite: bool = False
    ) -> None:
        super().__init__("cpu", one_by_one(dataset), decollate=False)
        self.inferer, self.overwrite, self.all_good = inferer, overwrite, True
        self.logger.disabled = True  # it would print a traceback for a bad file

    def _iteration(self, engine: Engine, item: Mapping[str, Any]) -> None:  # type: ignore[override]
        if item["fixed"] is None or item["moving"] is None:
            raise UsageError("Give the two images with --fixed and --moving.")
        self.all_good &= self.inferer.into_folder(
            item["fixed"], item["moving"], str(item["output_dir"]), self.overwrite
        )

    def run(self) -> None:  # type: ignore[override]
        is_command = getattr(sys.modules["__main__"].__spec__, "parent", None) == "monai.bundle"
        try:
            super().run()
        except InputError as error:
            if not is_command:
                raise
            print(f"error: {one_line(error)}", file=sys.stderr)
            sys.exit(exit_code(error))
        if is_command and not self.all_good:
            sys.exit(EXIT_SUSPECT)
