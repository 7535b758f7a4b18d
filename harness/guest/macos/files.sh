#!/bin/bash
# files.sh below PATH...: prints the owner, mode and path of each file at or below these.
# files.sh at PATH: the same of the path itself, whatever it is.
# files.sh missing RECEIPT...: prints each file of these packages that is not there.
set -euo pipefail

action=$1 format='%Su:%Sg%t%Mp%Lp%t%N'
shift
for name in "$@"; do
    case $action in
    below) [[ ! -e $name ]] || find -H "$name" -type f -exec stat -f "$format" {} + ;;
    at) [[ ! -e $name ]] || stat -L -f "$format" "$name" ;;
    missing)
        location=$(pkgutil --pkg-info "$name" | sed -n 's|^location: */*||p')
        pkgutil --only-files --files "$name" | while IFS= read -r file; do
            file=/${location:+$location/}$file
            # An AppleDouble file is listed, and becomes its neighbour's attributes.
            [[ -e $file || -L $file || $file == */._* ]] || echo "$file"
        done
        ;;
    esac
done
