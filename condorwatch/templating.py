"""Fills in the files of `templates/`. Every value stays text, so that nothing from a log can become markup."""

from functools import cache
from typing import TYPE_CHECKING

from condorwatch.core.text.formatting import capitalized, counted, duration, printable
from condorwatch.core.text.grouping import some_of

if TYPE_CHECKING:
    from jinja2 import Environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> "Environment":
    import jinja2  # here, as it would slow the start of every command

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("condorwatch"),
        autoescape=jinja2.select_autoescape(disabled_extensions=["txt"], default=True),
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        capitalized=capitalized, counted=counted, duration=duration, some_of=some_of, thousands="{:,}".format
    )
    return environment


def _visible(value: object) -> object:
    """What a macro gives is markup, whose values have been through here already."""
    return value if hasattr(value, "__html__") else printable(str(value))
