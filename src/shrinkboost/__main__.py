"""Where the `shrinkboost` program starts."""

import atexit
import gc


def run() -> None:
    # Numba's imports make many objects and no garbage. Searching them, as they come and at exit, took 0.3 s.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    from shrinkboost.cli.main import main

    main(prog_name="shrinkboost")


if __name__ == "__main__":
    run()
