"""What an agency and its dispatchers lay over the model: limits and commands."""
