# shellcheck shell=bash disable=SC2034
# The agent, for a script that changes it. SERVICES, PACKAGES, CONFIG, IDENTITY and LOGS hold one name a line.
mapfile -t services < <(printf '%s' "${SERVICES:-}")
mapfile -t packages < <(printf '%s' "${PACKAGES:-}")
mapfile -t config < <(printf '%s' "${CONFIG:-}")
mapfile -t identity < <(printf '%s' "${IDENTITY:-}")
mapfile -t logs < <(printf '%s' "${LOGS:-}")

# own_files PATTERN: the plain files of its packages whose paths match.
own_files() {
    local path
    ((${#packages[@]})) || return 0
    while IFS= read -r path; do
        [[ ! -f $path || -L $path ]] || echo "$path"
    done < <(paths_of "${packages[@]}" | grep -E "$1")
}

# own_units TYPES: the names of its packages' units of these types, without templates.
own_units() { own_files "/systemd/system/[^/@]+\\.($1)\$" | sed 's|.*/||'; }
