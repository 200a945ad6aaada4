"""`python -m bayes_ucbvi` is the `bayes-ucbvi` command."""

import sys

from bayes_ucbvi.cli import main

if __name__ == "__main__":
    sys.exit(main())
