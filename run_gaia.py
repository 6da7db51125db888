"""`python run_gaia.py --run-name NAME` is `odr gaia --run-name NAME`."""

import sys

from open_deep_research.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["gaia", *sys.argv[1:]]))
