"""The HTTP routes, by who calls them. All are async, so only the event loop calls the desk."""
