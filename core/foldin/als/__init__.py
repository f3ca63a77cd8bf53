"""Two-sided alternating least squares: the start, the sweep loop, and where sweeps run."""
