"""Results as text, HTML and CSV. It knows nothing of how they were computed."""
