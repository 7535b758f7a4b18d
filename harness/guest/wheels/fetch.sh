#!/bin/bash
# fetch.sh PYTHON_VERSION: reads requirements, downloads their wheels to /build/out and prints the files.
set -euo pipefail
python=$1 machine=$(uname -m)
export PATH=/opt/tools/bin:$PATH UV_CACHE_DIR=/build/cache UV_PYTHON_DOWNLOADS=never
index=${PIP_INDEX_URL:-$(pip config get global.index-url 2>/dev/null || true)}
[[ -z $index ]] || export UV_DEFAULT_INDEX=${UV_DEFAULT_INDEX:-$index}

# uv resolves: pip would judge a dependency's markers by the Python that it runs on. glibc 2.28 is the
# oldest in the platform catalogue.
uv pip compile --quiet --no-config --only-binary=:all: --python-version="$python" \
    --python-platform="$machine-manylinux_2_28" - >pinned.txt
platforms=("--platform=manylinux2014_$machine")
for minor in {17..28}; do platforms+=("--platform=manylinux_2_${minor}_$machine"); done
pip download --quiet --no-deps --only-binary=:all: --ignore-requires-python --python-version="$python" \
    "${platforms[@]}" --dest=/build/out --requirement=pinned.txt >&2
find /build/out -name '*.whl'
