"""Long integers: primes, the Chinese remainder theorem, fractions, and numbers too long to write out."""
