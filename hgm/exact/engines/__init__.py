"""Three ways to multiply a walk out. Each module has `multiply(job, settings)`, which returns the job's integers."""
