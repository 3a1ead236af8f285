"""Margins and odds: validated, and reduced to the cores that need real work."""
