"""`python -m boostcore`."""

import sys

from boostcore._cli.main import main

if __name__ == "__main__":
    sys.exit(main())
