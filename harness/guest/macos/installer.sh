#!/bin/bash
# installer.sh FILE [ARGUMENT...]: runs the installer and records its exit code and output, which otherwise
# only its caller would learn.
marks=/var/lib/harness/marks

mkdir -p "$marks"
echo running >"$marks/installer"
installer -pkg "$1" -target / "${@:2}" >"$marks/installer.log" 2>&1
code=$?
echo "exited $code" >"$marks/installer"
cat "$marks/installer.log"
exit "$code"
