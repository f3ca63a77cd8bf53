"""Real workers on a real cluster, under faults drawn from a seed."""
