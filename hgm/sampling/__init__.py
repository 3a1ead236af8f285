"""Random tables: exact draws from the weighted law, and Markov chains for it and for the uniform law."""
