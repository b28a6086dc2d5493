"""The one place where text becomes HTML, so that names from files stay text."""

import html

_STYLE = "font: 13px sans-serif; padding: 6px 10px; overflow-wrap: anywhere"
_ALARM = "background: #c92a2a; color: white"


def notice(text: str, *, is_alarm: bool = False) -> str:
    if not text:
        return ""
    role, style = ("alert", f"{_STYLE}; {_ALARM}") if is_alarm else ("status", _STYLE)
    return f'<div role="{role}" style="{style}">{html.escape(text)}</div>'


def title_of(name: str) -> str:
    """Of a browser's tab, as plain text."""
    return f"{name} · Surefoot"
