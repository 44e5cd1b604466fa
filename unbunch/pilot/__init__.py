"""A randomised trial of holding on the street: its plan, its analysis and its report."""
