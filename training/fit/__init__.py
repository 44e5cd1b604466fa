"""From a feed to a checked controller, in one command."""
