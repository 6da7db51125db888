"""`python run.py "question"` is `odr ask "question"`."""

import sys

from open_deep_research.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["ask", *sys.argv[1:]]))
