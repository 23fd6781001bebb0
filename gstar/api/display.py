"""How the public classes show themselves in a notebook."""

from collections.abc import Mapping
from html import escape

import polars as pl


def card(
    title: str, note: str, facts: Mapping[str, object] = {}, table: pl.DataFrame | None = None
) -> str:
    listed = ", ".join(f"{name} = {value!r:.60}" for name, value in facts.items())
    shown = "" if table is None else table._repr_html_()
    return (
        f"<div><b>{escape(title)}</b> "
        f"<code>{escape(listed)}</code><p>{escape(note)}</p>{shown}</div>"
    )
