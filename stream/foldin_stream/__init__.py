"""Intake and fold: rating events in, factor updates out."""
