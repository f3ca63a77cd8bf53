"""Experiments on a set of ratings, and their report. Nothing that serves imports this."""
