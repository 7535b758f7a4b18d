#!/bin/bash
# installer.sh PACKAGE VERSION... [ACTION]: runs the package manager and records its exit code and errors, which
# otherwise only its caller would learn. ACTION is reinstall, recover, remove, purge or system, in place of install.
# shellcheck source=marks.sh
source "${0%/*}/marks.sh"
# shellcheck source=../apt/manager.sh
source "${0%/*}/manager.sh"

mkdir -p "$marks"
echo "running $$" >"$marks/installer"
action=install
(($# % 2 == 0)) || action=${!#}
("${action}_pinned" "${@:1:$# / 2 * 2}" 2>"$marks/errors")
code=$?
echo "exited $code" >"$marks/installer"
cat "$marks/errors" >&2
exit "$code"
