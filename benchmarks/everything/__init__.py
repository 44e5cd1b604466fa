"""Times every command and every HTTP route, on a small input and on one ten times the size."""
