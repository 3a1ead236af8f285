"""The cross-check: Monte Carlo figures, ours or the user's, judged against exact values."""
