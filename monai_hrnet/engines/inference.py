"""The inferers and the engine of the bundles' inference configs."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ignite.engine import Engine, Events
from monai.engines import Evaluator
from monai.inferers import Inferer
from torch import nn

from monai_hrnet.engines.evaluator import one_by_one
from monai_hrnet.errors import EXIT_SUSPECT, InputError, UsageError, exit_code, one_line, reading
from monai_hrnet.fusion.fuser import Fuser, Fusion
from monai_hrnet.networks.cddfuse import CDDFuse
from monai_hrnet.networks.hrnet import HRNet
from monai_hrnet.results.result import Result
from monai_hrnet.study.pairs import pairs_from_csv, pairs_from_rows
from monai_hrnet.transforms import RegisterPair

Item = dict[str, Any]


def pair_items(
    fixed: Any, moving: Any, pairs: Path | str | Sequence[Mapping[str, str]] | None, dataset_dir: str, output_dir: str
) -> list[Item]:
    """An item with `fixed`, `moving` and `output_dir` for one pair, or for each of many.

    `pairs` is a CSV as `batch` takes, or a datalist: a list of `fixed`, `moving` and perhaps `id`, or a JSON file with
    one, alone or under `test`. Paths in a file start from its folder, and others from `dataset_dir`.
    """
    if pairs is None:
        if fixed is None or moving is None:
            return []
        fixed, moving = (Path(dataset_dir) / one if isinstance(one, str) else one for one in (fixed, moving))
        return [{"fixed": fixed, "moving": moving, "output_dir": Path(str(output_dir))}]
    if not isinstance(pairs, Path | str):
        listed = pairs_from_rows(pairs, Path(dataset_dir), "pairs")
    elif (path := Path(dataset_dir) / pairs).suffix.lower() == ".json":
        with reading(path):
            rows = json.loads(path.read_bytes())
            listed = pairs_from_rows(rows["test"] if isinstance(rows, dict) else rows, path.parent, str(path))
    else:
        listed = pairs_from_csv(path)
    if problems := [pair.problem for pair in listed if pair.problem]:
        raise InputError(" ".join(problems))
    return [
        {"fixed": pair.fixed, "moving": pair.moving, "output_dir": Path(str(output_dir)) / pair.folder}
        for pair in listed
    ]


class SliceWiseInferer(Inferer):
    """Registers (fixed, moving): pictures as they are, and volumes slice by slice. Options are `register`'s.

    It runs the `network` that it is given, or else the bundle's, and takes the verdict from the bundle.
    """

    def __init__(self, **options: Any) -> None:
        self.pair = RegisterPair(**options)

    def __call__(self, inputs: Sequence[Any], network: HRNet | None = None) -> Result:  # type: ignore[override]
        fixed, moving = inputs
        return self.pair.register(fixed, moving, network)


class FusionInferer(Inferer):
    """Fuses (fixed, registered) with the `network` that it is given. Options are `Fuser`'s."""

    def __init__(self, **options: Any) -> None:
        self.fuser = Fuser(**options)

    def __call__(self, inputs: Sequence[Any], network: CDDFuse | None = None) -> Fusion:  # type: ignore[override]
        fixed, registered = inputs
        return self.fuser(fixed, registered, network)


class PairRunner(Evaluator):
    """Puts each item of `dataset` through the inferer as `pred`, and hands it to `postprocessing`.

    A pair that fails stops no other, and its error is raised at the end. Under `python -m monai.bundle` the run ends
    with the command line's messages and exit codes.
    """

    def __init__(
        self,
        dataset: Sequence[Item],
        network: nn.Module,
        inferer: Callable[..., Any],
        postprocessing: Callable[[Item], Any],
    ) -> None:
        # Items are fetched in the step, so that a file that can't be read is one failure.
        super().__init__("cpu", one_by_one(range(len(dataset))), decollate=False)
        self.dataset, self.network, self.inferer, self.finish = dataset, network, inferer, postprocessing
        self.logger.disabled = True  # it would print a traceback for a bad file
        self.add_event_handler(Events.STARTED, self._clear)

    def _clear(self) -> None:
        self.failures: list[InputError] = []
        self.all_good = True

    def _iteration(self, engine: Engine, number: int) -> Item | None:  # type: ignore[override]
        try:
            item = dict(self.dataset[number])
            item["pred"] = pred = self.inferer((item["fixed"], item["moving"]), self.network)
            self.all_good &= not isinstance(pred, Result) or not pred.quality.is_suspect
            return self.finish(item)
        except (InputError, RuntimeError) as error:
            # MONAI wraps whatever a transform raises.
            cause: BaseException | None = error
            while cause is not None and not isinstance(cause, InputError):
                cause = cause.__cause__
            if cause is None:
                raise
            self.failures.append(cause)
            return None

    def run(self) -> None:  # type: ignore[override]
        if len(self.dataset):
            super().run()
        else:
            self.failures = [UsageError("Give the two images with --fixed and --moving, or many with --pairs.")]
        if getattr(sys.modules["__main__"].__spec__, "parent", None) != "monai.bundle":
            if self.failures:
                raise type(self.failures[0])(" ".join(map(str, self.failures)))
            return
        for failure in self.failures:
            print(f"error: {one_line(failure)}", file=sys.stderr)
        if self.failures or not self.all_good:
            sys.exit(exit_code(self.failures[0]) if self.failures else EXIT_SUSPECT)
