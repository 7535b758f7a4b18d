#!/bin/bash
# installer.sh PACKAGE VERSION...: runs the package manager and records its exit code and errors, which
# otherwise only its caller would learn.
# shellcheck source=marks.sh
source "${0%/*}/marks.sh"
# shellcheck source=../apt/manager.sh
source "${0%/*}/manager.sh"

mkdir -p "$marks"
echo "running $$" >"$marks/installer"
(install_pinned "$@" 2>"$marks/errors")
code=$?
echo "exited $code" >"$marks/installer"
cat "$marks/errors" >&2
exit "$code"
