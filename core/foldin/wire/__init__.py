"""The formats of the messages on each topic."""
