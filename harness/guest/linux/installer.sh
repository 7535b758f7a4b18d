#!/bin/bash
# installer.sh PACKAGE VERSION...: runs the package manager and records its exit code, which
# otherwise only its caller would learn.
# shellcheck source=marks.sh
source "${0%/*}/marks.sh"
# shellcheck source=../apt/manager.sh
source "${0%/*}/manager.sh"

mkdir -p "$marks"
echo "running $$" >"$marks/installer"
(install_pinned "$@")
code=$?
echo "exited $code" >"$marks/installer"
exit "$code"
