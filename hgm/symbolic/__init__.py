"""The contiguity matrices and what goes with them, as sympy objects. See docs/symbolic.md."""

from hgm.symbolic.contiguity import contiguity_matrix
from hgm.symbolic.forms import BasisForm, Form, basis

__all__ = ["BasisForm", "Form", "basis", "contiguity_matrix"]
