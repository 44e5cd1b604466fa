"""The ordered record of events, decisions and commands, and where it is kept."""
