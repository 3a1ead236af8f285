"""How work runs: settings, limits, threads, progress and compilation. It knows nothing of tables."""
