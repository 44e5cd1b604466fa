"""Fits a network to its recorded stop visits, and checks the fit on days that it did not see."""
