#!/bin/bash
# offer.sh: makes the folder "repository" the only place that the node installs from.
set -euo pipefail
# shellcheck source=../apt/manager.sh
source "${0%/*}/manager.sh"

use_repository /var/lib/harness/repository
