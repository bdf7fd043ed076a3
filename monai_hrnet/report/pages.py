"""Fills the HTML templates. Every value is escaped."""

from functools import cache
from typing import Any

import jinja2

from monai_hrnet.report.views import as_jpeg, as_outline_png, data_url


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("monai_hrnet.report")
    templates = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters.update(jpeg=as_jpeg, outline_png=as_outline_png, data_url=data_url)
    return templates


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(**values)
