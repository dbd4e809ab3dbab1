"""`darkpy convert` as a script: python scripts/convert_weights.py SRC DST"""

import sys

from darkpy.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "convert")
    main()
