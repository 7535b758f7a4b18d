#!/bin/bash
# Prints the releases that this recipe takes. Salt's onedir packaging begins with 3006.0.
set -euo pipefail

python3 -B "$(dirname "$0")/sdist.py" list '>=3006.0'
