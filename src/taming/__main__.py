"""`python -m taming` is the `taming` command."""

from taming.cli.main import main

if __name__ == "__main__":
    main()
