"""The `expx` command as a process of its own. `python -m expx` is the same."""

import gc

from expx.cli import main

YOUNG_OBJECTS = 200_000


def run() -> None:
    """Imports make a great many objects that never become garbage, so the collector looks seldom, and not at exit."""
    gc.set_threshold(YOUNG_OBJECTS)
    try:
        main(prog_name="expx")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
