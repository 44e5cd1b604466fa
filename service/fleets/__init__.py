"""The fleets that a service holds, kept in step with its journal."""
