"""The values of the reader's options. The command line needs them before numpy is loaded."""

from hgm.runtime.arguments import require_one_of

CHOICES = {
    "labels": ("both", "rows", "columns", "none"),
    "form": ("wide", "long"),
    "totals": ("both", "row", "column", "none"),
    "decimal": (".", ","),
}


def require_choices(**options: str | None) -> None:
    for name, value in options.items():
        if value is not None:
            require_one_of(CHOICES[name], value, name)
