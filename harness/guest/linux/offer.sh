#!/bin/bash
# offer.sh sealed|open: has the node install from the folder "repository", and if sealed, from nowhere else.
set -euo pipefail
# shellcheck source=../apt/manager.sh
source "${0%/*}/manager.sh"

[[ $1 == open ]] || forget_repositories
use_repository /var/lib/harness/repository
