"""From a table back to its odds: conditional maximum likelihood, standard errors and intervals."""

from hgm.models.fitting import ConfidenceInterval, Fit, fit

__all__ = ["ConfidenceInterval", "Fit", "fit"]
