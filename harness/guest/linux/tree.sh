#!/bin/bash
# tree.sh FOLDER: reads the names of the files that the folder is about to get, each ended by a NUL.
# Removes those that it got last time and gets no more. Files from anywhere else stay.
set -euo pipefail
export LC_ALL=C
list=/var/lib/harness/trees/${1//\//_}

mkdir -p "$1" "${list%/*}"
touch "$list"
sort -z >"$list.new"
cd "$1"
comm -z -23 "$list" "$list.new" | while IFS= read -rd '' file; do
    rm -f -- "$file"
    [[ $file != */* || ! -d ${file%/*} ]] || rmdir --parents --ignore-fail-on-non-empty -- "${file%/*}"
done
mv "$list.new" "$list"
