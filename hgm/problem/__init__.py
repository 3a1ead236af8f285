"""Margins and odds, reduced to the cores that need real work; their forests, saddle points and weights."""
