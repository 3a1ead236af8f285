"""What to run, chosen before any heavy work: scaling, a bound on the result, routes and their costs."""
