"""Exact moments of a core: plan a walk, multiply it out with one of the engines, and read the result."""
