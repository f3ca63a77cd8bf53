"""The requests that programs make."""
