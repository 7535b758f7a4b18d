#!/bin/bash
# Cuts a conda prefix down to what Python needs at run time: prune.sh PREFIX [LIBRARY...]
# Name each library that only ctypes loads, as a path within the prefix, to keep it.
set -euo pipefail

cd -P "$1"
rm -rf compiler_compat conda-meta etc include man sbin share ./*-conda*-linux-gnu CACHEDIR.TAG
find bin -mindepth 1 ! -regex 'bin/python[0-9.]*' -delete
find lib -mindepth 1 -maxdepth 1 -type d ! -name 'python*' ! -name ossl-modules -exec rm -r {} +
find lib -maxdepth 1 \( -xtype l -o -type l -xtype d \) -delete

stdlib=$(echo lib/python*)
# lib2to3 holds Python 2 samples, on which the compileall of Salt's postinst fails.
rm -rf "$stdlib"/{test,*/test,lib2to3/tests,idlelib,tkinter,lib-tk,turtledemo,turtle.py}
rm -f "$stdlib"/config*/*.{a,o} "$stdlib"/lib-dynload/_{tkinter,test}*
find "$stdlib/site-packages" -path '*/site-packages/salt' -prune -o \
    -type d \( -name test -o -name tests -o -name SelfTest \) -prune -exec rm -r {} +

# Python rewrites stale bytecode, which would then differ from the package's checksums.
find . -name __pycache__ -prune -exec rm -r {} + -o -name '*.py[co]' -exec rm {} +

needed=$(
    find bin "$stdlib" -type f \( -name '*.so' -o -path 'bin/*' \) -exec ldd {} + |
        awk '$2 == "=>" && $3 ~ /^\// { print $3 }' | sort -u | xargs realpath "${@:2}"
)
for library in lib/*; do
    [[ -d $library ]] || grep -qxF "$(realpath -m "$library")" <<<"$needed" || rm "$library"
done

find bin lib "$stdlib/lib-dynload" -maxdepth 1 -type f ! -name '*.egg-info' \
    -exec strip --strip-debug {} +
chmod -R go-w .
