"""`python -m expx` is the `expx` command."""

from expx.cli import main

if __name__ == "__main__":
    main(prog_name="expx")
