#!/bin/bash
# unpacked.sh FOLDER: prints the size and the SHA-256 of each file there, and of each file in an archive there.
set -euo pipefail

into=$(mktemp -d --tmpdir=/var/tmp)
while IFS= read -rd '' file; do
    folder=$(mktemp -d --tmpdir="$into")
    # A file that is no archive stands only for itself.
    bsdtar --extract --file "$file" --directory "$folder" 2>/dev/null || bsdcat "$file" >"$folder/plain" || true
done < <(find "$1" -type f -print0)
find "$1" "$into" -type f -size +0 -fprintf /build/sizes '%s\n' -fprint0 /build/files
xargs -0r sha256sum --zero </build/files | cut -zc-64 | tr '\0' '\n' | paste -d' ' /build/sizes - | sort -u
