"""What does each line of a kernel cost? `choice` says when to ask, and `report` answers."""
