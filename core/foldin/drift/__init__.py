"""Whether new ratings still resemble those of the snapshot."""
