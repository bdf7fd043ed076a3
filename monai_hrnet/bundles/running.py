"""What a config needs to know about itself, and MONAI doesn't tell it: its folder, and its text after overlays.

MONAI shows an expression only the values resolved so far, as `__local_refs`. A config passes that dictionary's id,
which picks out its own parser and workflow exactly, however many others the process has.
"""

import gc
from typing import Any

from monai_hrnet.errors import UsageError


def _alive[Kind](kind: type[Kind]) -> list[Kind]:
    # Not isinstance, which would wake lazy modules and proxies.
    return [thing for thing in gc.get_objects() if issubclass(type(thing), kind)]


def _resolves(parser: Any, config_id: int) -> bool:
    resolver = vars(parser).get("ref_resolver")
    return resolver is not None and id(resolver.resolved_content) == config_id


def find_bundle(config_id: int, written_at: str | None = None) -> str:
    """The folder of the config that a MONAI workflow has read.

    A bare `ConfigParser` keeps no file name. Then it is `written_at`, where `bundle` or `train` wrote the bundle.
    """
    from monai.bundle import ConfigWorkflow

    for workflow in _alive(ConfigWorkflow):
        if "parser" in vars(workflow) and _resolves(workflow.parser, config_id):
            return str(workflow.config_root_path.resolve().parent)
    if written_at is None:
        raise UsageError("A ConfigParser doesn't know where its config lies; set bundle_root to the bundle's folder.")
    return written_at


def running_config(config_id: int) -> dict[str, Any]:
    """The whole config with its overlays and overrides, before anything in it was built."""
    from monai.bundle import ConfigParser

    parser = next(parser for parser in _alive(ConfigParser) if _resolves(parser, config_id))
    return {key: value for key, value in parser.get().items() if key != parser.meta_key}
