"""Turns a network and a drawn day into SUMO's files."""
