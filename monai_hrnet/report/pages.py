"""Fills the HTML templates. Every value is escaped."""

from functools import cache
from typing import Any

import jinja2


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("monai_hrnet.report")
    return jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(**values)
