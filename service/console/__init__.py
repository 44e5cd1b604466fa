"""The dispatcher's console and the driver's page."""
