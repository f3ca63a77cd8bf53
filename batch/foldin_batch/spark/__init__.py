"""The Spark engine: executors hold the parts, and the driver only ids and vectors."""
