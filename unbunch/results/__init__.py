"""What a simulated day cost its riders."""
