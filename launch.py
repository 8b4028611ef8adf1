"""`python launch.py ...` is the same program as the installed `odr ...`."""

import sys

from odr_jax.cli import main

if __name__ == "__main__":
    sys.exit(main())
