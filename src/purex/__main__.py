"""`python -m purex`."""

import sys

from purex.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
