"""Side-by-side measurements. docs/performance.md has the results and the method."""
