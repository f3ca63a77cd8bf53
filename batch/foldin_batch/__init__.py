"""Training and retraining into the snapshot store."""
