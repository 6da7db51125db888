"""`python -m open_deep_research` is `odr`, for launchers that take a module."""

import sys

from open_deep_research.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
