"""Prints the libraries that `salt-pip` added and that Salt's Python can still see."""

import glob
import os
import sys

for folder in sys.path:
    if os.path.basename(folder).startswith("extras-"):
        for path in glob.glob(os.path.join(folder, "*.dist-info")):
            print(os.path.basename(path).split("-")[0])
