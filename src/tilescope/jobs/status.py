"""The exit statuses of every command."""

FINE, FINDING, BAD_INPUT, CANNOT_TELL = range(4)
