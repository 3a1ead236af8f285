"""The values of the reader's options. The command line needs them before numpy is loaded."""

CHOICES = {
    "labels": ("both", "rows", "columns", "none"),
    "form": ("wide", "long"),
    "totals": ("both", "row", "column", "none"),
    "decimal": (".", ","),
}
