"""Many runs on known means: jobs, workers, checkpoints and traces."""
