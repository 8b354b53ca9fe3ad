"""`python -m gmmstudio`."""

from gmmstudio.cli import main

if __name__ == "__main__":
    main()
