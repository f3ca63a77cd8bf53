"""Reading a team's records as events: bytes to documents, to columns, to checked events."""
