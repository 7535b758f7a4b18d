# shellcheck shell=bash disable=SC2034
# dpkg and apt, behind the functions that the other scripts call.
export DEBIAN_FRONTEND=noninteractive
shopt -s nullglob

installer_names='apt|apt-get|aptitude|dpkg'
manager_folders=(/var/lib/dpkg /var/lib/apt /var/cache/apt /var/log/apt /var/cache/debconf /var/lib/ucf)
manager_logs=(/var/log/dpkg.log /var/log/apt/history.log /var/log/apt/term.log)

describe_packages() {
    local file
    for file in *.deb; do
        # shellcheck disable=SC2016 # dpkg's own variables.
        printf '%s\t%s\n' "$file" "$(dpkg-deb --show --showformat='${Package}\t${Version}\t${Pre-Depends},${Depends},${Provides},${Conflicts},${Breaks}' "$file" | tr ',' '\t')"
    done
}

list_repositories() { grep -rhs . /etc/apt/sources.list /etc/apt/sources.list.d /etc/apt/preferences.d || true; }

# explain_unmet PACKAGE...: prints what apt cannot find and which package wants it, and fails. apt explains only the
# packages that it is given, so each that it blames is added in turn.
explain_unmet() {
    local said names=("$@") more=(first)
    while ((${#more[@]} && ${#names[@]} < 200)); do
        said=$(apt-get install --simulate --allow-downgrades --no-install-recommends "${names[@]}" 2>&1) && break
        mapfile -t more < <(sed -nE 's/.*Depends: ([^ :]+).* but it is not going to be installed.*/\1/p' <<<"$said" |
            sort -u | grep -vFxf <(printf '%s\n' "${names[@]%%=*}"))
        names+=("${more[@]}")
    done
    awk '/^ [^ ]+ : / { name = $1; sub(/^ [^ ]+ :/, "") }
        name && /^ +(Pre-?Depends|Depends|Breaks|Conflicts): / { $1 = name ($1 ~ /Depends/ ? " needs" : " cannot be installed with"); print }
        !name && /^E: / { print }' <<<"$said" >&2
    return 1
}

# try_dependencies PINS OFFERED: nothing is installed or kept, so the repository's signature is left to the download.
try_dependencies() {
    local name version pins=()
    [[ $SUITE != */ ]] || COMPONENT=''
    echo "deb [trusted=yes] $URL $SUITE $COMPONENT" >/etc/apt/sources.list.d/harness.list
    while read -r name version; do pins+=("$name=$version"); done < <(printf %s "$1")
    while read -r name version; do
        printf 'Package: %s\nPin: version %s\nPin-Priority: 1001\n\n' "$name" "$version"
    done < <(printf %s "$2") >/etc/apt/preferences.d/harness
    apt-get update --quiet --quiet --error-on=any -o APT::Sandbox::User=root \
        -o "Acquire::https::CaInfo=${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" &>/build/said || { cat /build/said >&2 && return 1; }
    apt-get install --simulate --allow-downgrades --no-install-recommends "${pins[@]}" &>/dev/null || explain_unmet "${pins[@]}"
}

# Has apt take the packages in $INSTALLED for installed, and the archive's $NEW_SUITE for the system's own.
pretend_upgrade() {
    local file
    {
        for file in "$INSTALLED"/*.deb; do printf '%s\nStatus: install ok installed\n\n' "$(dpkg-deb --field "$file")"; done
        cat /var/lib/dpkg/status
    } | awk -v RS= -v ORS='\n\n' '!seen[$2]++' >/build/status
    cp /build/status /var/lib/dpkg/status
    grep -rlZ "$OLD_SUITE" /etc/apt/sources.list* | xargs -0r sed -i "s/\b$OLD_SUITE\b/$NEW_SUITE/g"
    rm -f /etc/apt/preferences.d/*
}

# download_missing CANDIDATES PINS EXTRA...
download_missing() {
    local archives name version pins=() wanted=() verb=satisfy
    while read -r name version; do pins+=("$name=$version") wanted+=("$name (= $version)"); done < <(printf %s "$2")
    [[ -z ${NEW_SUITE:-} ]] || { pretend_upgrade && verb=full-upgrade wanted=("${pins[@]}"); }
    archives=$(mktemp -d)
    chmod 755 "$archives"
    # From "file:" apt would download nothing, and so not show what it chose.
    [[ ! -d $1 ]] || sed -i 's/ file:/ copy:/' /etc/apt/sources.list.d/harness.list
    printf 'Package: *\nPin: origin ""\nPin-Priority: 1001\n' >/etc/apt/preferences.d/harness
    apt-get update --error-on=any
    set -- "$verb" --yes --allow-downgrades --no-install-recommends "${wanted[@]}" "${@:3}"
    apt-get --simulate "$@" &>/dev/null || explain_unmet "${pins[@]}" "${@:5+${#wanted[@]}}"
    apt-get --download-only -o "Dir::Cache::Archives=$archives" "$@"
    find "$archives" -name '*.deb' -exec mv -t . {} +
}

forget_repositories() { rm -rf /etc/apt/sources.list /etc/apt/sources.list.d/* /var/lib/apt/lists/*; }

use_repository() {
    local file list=/etc/apt/sources.list.d/harness.list
    cd "$1" || return
    for file in *.deb; do
        dpkg-deb --field "$file"
        printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$file" "$(stat -c %s "$file")" "$(sha256sum <"$file" | cut -d' ' -f1)"
    done >Packages
    rm -f /var/lib/apt/lists/*harness*
    echo "deb [trusted=yes] file:$1 ./" >"$list"
    apt-get update --quiet --quiet --no-list-cleanup -o "Dir::Etc::SourceList=$list" -o Dir::Etc::SourceParts=-
}

verb=install option=''

install_pinned() {
    local pins=()
    while (($#)); do
        pins+=("$1=$2")
        shift 2
    done
    apt-get "$verb" --yes --quiet --allow-downgrades \
        -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold ${option:+"$option"} "${pins[@]}"
}

reinstall_pinned() { option=--reinstall install_pinned "$@"; }

# Upgrades every package, as for a new release of the system.
system_pinned() { verb=full-upgrade install_pinned "$@"; }

pending_upgrades() { apt-get full-upgrade --simulate -o Debug::NoLocking=true | awk '$1 == "Inst" { print $2 }'; }

# The first command cannot finish a package that is half unpacked, so only the second has to succeed.
recover_pinned() {
    dpkg --force-confdef --force-confold --configure --pending || true
    option=--fix-broken install_pinned "$@"
}

remove_pinned() {
    local names=()
    while (($#)); do
        names+=("$1")
        shift 2
    done
    apt-get remove --yes --quiet --auto-remove "${names[@]}"
}

# purge_removed_but NAMES: purges every removed package whose name is not one of these lines.
purge_removed_but() {
    list_packages | awk '$1 == "rc" { print $2 }' | { grep -vFx "$1" || true; } | xargs -r dpkg --purge
}

# As on a machine where the purge comes long after the removal: a script cannot count on its dependencies, so they go first.
purge_pinned() {
    local earlier
    earlier=$(list_packages | awk '$1 == "rc" { print $2 }')
    remove_pinned "$@" && purge_removed_but "$(printf '%s\n' "$earlier" "$@")" && purge_removed_but "$earlier"
}

install_named() { apt-get install --yes --quiet "$@"; }

list_packages() { dpkg-query --show --showformat='${db:Status-Abbrev}\t${Package}\t${Version}\n'; }

# Prints nothing when all is well.
audit_database() {
    local pending=(/var/lib/dpkg/updates/*) audit unmet
    ((${#pending[@]} == 0)) || echo "dpkg was interrupted: /var/lib/dpkg/updates is not empty"
    # A half-done package shows in the list of packages, more briefly than these two would put it.
    ! grep -qv '^.[icn] ' <<<"$(list_packages)" || return 0
    audit=$(dpkg --audit) || (($? == 1)) || return
    [[ -z $audit ]] || echo "${audit//$'\n'/ }"
    unmet=$(apt-get check --quiet --quiet -o Debug::NoLocking=true 2>&1) || echo "apt-get check: ${unmet//$'\n'/ }"
}

verify_files() {
    local name
    for name in "$@"; do
        if [[ ! -e $(dpkg-query --control-path "$name" md5sums) ]] && dpkg --listfiles "$name" | grep -q '^/usr/s\?bin/.'; then
            echo "dpkg has no checksums for $name"
            return 1
        fi
    done
    dpkg --verify "$@"
}

paths_of() { dpkg-query --listfiles "$@" | grep ^/; }

config_of() { dpkg-query --show --showformat='${Conffiles}\n' "$@" | awk 'NF { print $1 }'; }

# Records the owners of these paths, as far as packages bring them or their scripts may ask about them.
keep_owners() {
    local path user group mode
    while IFS= read -r path; do
        read -r user group mode < <(stat -c '%U %G %a' "$path")
        dpkg-statoverride --force-all --quiet --add "$user" "$group" "$mode" "$path" 2>/dev/null
    done < <(printf '%s\n' "$@" | grep -Fxf <(cat /var/lib/dpkg/info/*.list; printf '%s\n' "$@" | grep -E '^(/[^/]+){2,3}$'))
}

# dpkg does not verify owners, so no path needs explaining.
shipped_paths() { :; }

# Configuration files that are still as their package shipped them, be it as conffiles, through ucf or as plain files.
pristine_config() {
    local name
    {
        dpkg-query --show --showformat='${Conffiles}\n' "$@" | awk 'NF { print $2 "  " $1 }'
        [[ ! -e /var/lib/ucf/hashfile ]] || cat /var/lib/ucf/hashfile
        for name in "$@"; do dpkg-query --control-show "$name" md5sums 2>/dev/null | sed -n 's|  etc/|  /etc/|p' || true; done
    } | { md5sum --check 2>/dev/null || true; } | sed -n 's/: OK$//p'
}

# Each package's name, and then its paths, one a line. The last package stands for files that a diversion has moved.
paths_by_package() {
    awk 'FNR == 1 { name = FILENAME; gsub(/^.*\/|(:.*)?\.list$/, "", name); print name } 1' /var/lib/dpkg/info/*.list &&
        echo diverted && awk 'NR % 3 == 2' /var/lib/dpkg/diversions
}

# A file that each transaction writes last.
database_file() { echo /var/lib/dpkg/status; }

transaction_history() { since_mark /var/log/apt/history.log; }

transaction_output() { since_mark /var/log/apt/term.log | tr -d '\r' | sed -E '/^(\(Reading database|Log (started|ended))/d'; }

transaction_log() { since_mark /var/log/dpkg.log; }

transaction_began() { [[ -n $(since_mark /var/log/apt/history.log)$(since_mark /var/log/dpkg.log) ]]; }

# Sets `phase` from the next line of dpkg.log. "half-configured" also shows while a prerm runs.
follow_phase() {
    case $1 in
    *' status half-installed '*) phase=unpack ;;
    *' configure '*) configuring=yes phase='' ;;
    *' status half-configured '*) phase=${configuring:+configure} ;;
    *' status installed '*) configuring='' phase='' ;;
    *' status triggers-pending '*) ;;
    *) phase='' ;;
    esac
}

# A small package's phase is over before it can be seen. So while the gate is shut, the programs that dpkg and a postinst
# call in that phase wait at it.
gate=/var/lib/harness/gate

shut_gate() {
    local name
    mkdir -p "$gate/bin"
    touch "$gate/$1"
    for name in dpkg-deb systemctl deb-systemd-helper; do install -m 755 "${0%/*}/gate.sh" "$gate/bin/$name"; done
    echo "DPkg::Path \"$gate/bin:/usr/sbin:/usr/bin:/sbin:/bin\";" >/etc/apt/apt.conf.d/harness-gate
}

open_gate() { rm -f "$gate/$1" /etc/apt/apt.conf.d/harness-gate; }

# Leaves the installer frozen. If one package's phase was too short, the next one's will do.
await_phase() {
    local line phase='' configuring=''
    while read -r line; do
        follow_phase "$line"
        [[ $phase == "$1" ]] || continue
        pkill -STOP -x "$installer_names" || true
        ! in_phase "$1" >/dev/null || return 0
        pkill -CONT -x "$installer_names" || true
    done < <(tail -c "+$(($(old_bytes /var/log/dpkg.log) + 1))" -F -s 0.05 --pid=$$ /var/log/dpkg.log 2>/dev/null)
}

in_phase() {
    local line last='' phase='' configuring=''
    while read -r line; do
        follow_phase "$line"
        last=$line
    done < <(since_mark /var/log/dpkg.log)
    echo "$last"
    [[ $phase == "$1" ]]
}

# Leaves a process behind that holds dpkg's lock, and returns once it does. dpkg uses fcntl locks,
# which flock(1) cannot take.
take_lock() {
    perl -MFcntl -e '
        pipe(my $ready, my $tell);
        if (fork) { close $tell; exit !<$ready> }
        open(my $lock, ">>", "/var/lib/dpkg/lock-frontend") or die $!;
        fcntl($lock, F_SETLK, my $whole_file = pack("s x62", F_WRLCK)) or die $!;
        print $tell "held\n";
        close $tell;
        sleep'
}
