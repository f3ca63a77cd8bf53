"""Kafka plumbing shared by the stream, the retrainer and the command line."""
