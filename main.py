"""Start GMM Studio from a checkout: `python main.py [FILE...]`."""

from gmmstudio.cli import main

if __name__ == "__main__":
    main()
