"""Floating-point values at any total, by quadrature through the saddle point. See docs/floats.md."""
