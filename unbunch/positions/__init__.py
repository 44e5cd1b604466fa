"""Vehicle positions: reading them, and following buses from stop to stop. No I/O."""
