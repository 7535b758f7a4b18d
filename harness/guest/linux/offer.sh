#!/bin/bash
# offer.sh sealed|open FILE...: has the node install from these files of the folder "repository", and if sealed,
# from nowhere else. Any other file in that folder is removed.
set -euo pipefail
# shellcheck source=../apt/manager.sh
source "${0%/*}/manager.sh"
repository=/var/lib/harness/repository

mkdir -p "$repository"
others=()
for file in "${@:2}"; do others+=(! -samefile "$file"); done
find "$repository" -type f "${others[@]}" -delete
[[ $1 == open ]] || forget_repositories
use_repository "$repository"
