"""The `foldin` command."""
