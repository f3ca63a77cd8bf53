"""The batched one-sided least-squares solver behind fold-in and both halves of ALS."""
