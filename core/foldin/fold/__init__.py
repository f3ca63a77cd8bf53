"""Fold-in: vectors as a pure function of a snapshot and the set of events since."""
