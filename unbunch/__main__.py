"""Lets `python -m unbunch` stand for the `unbunch` command."""

from unbunch.cli import main

if __name__ == "__main__":
    main()
