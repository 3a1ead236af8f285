"""How work runs: options, limits, threads, progress and compilation. It knows nothing of tables."""
