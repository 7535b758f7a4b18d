# shellcheck shell=bash disable=SC2034
# rpm and dnf 4, behind the functions that the other scripts call.
shopt -s nullglob

installer_names='dnf|dnf-3|yum|rpm'
manager_folders=(/var/lib/rpm /usr/lib/sysimage /var/lib/dnf /var/cache/dnf /usr/lib/.build-id)
manager_logs=(/var/log/dnf.log /var/log/dnf.rpm.log)

describe_packages() {
    local file
    for file in *.rpm; do
        printf '%s\t%s' "$file" "$(rpm --query --nosignature --package --queryformat '%{NAME}\t%{EVR}' "$file" 2>/dev/null)"
        rpm --query --nosignature --package --requires --provides --conflicts "$file" 2>/dev/null | sort -u | sed -E '/^(rpmlib|config)\(/d; s/^/\t/' | tr -d '\n' || true
        echo
    done
}

list_repositories() { grep -rhs . /etc/yum.repos.d || true; }

# download_missing CANDIDATES PINS EXTRA...
download_missing() {
    local name version wanted=()
    while read -r name version; do wanted+=("$name-$version"); done < <(printf %s "$2")
    # dnf would also upgrade what is already there.
    for name in "${@:3}"; do
        [[ $name != *' '* ]] && rpm --query --quiet --whatprovides "$name" || wanted+=("$name")
    done
    dnf install --assumeyes --downloadonly --downloaddir="$PWD" --setopt=install_weak_deps=False \
        --setopt=harness.priority=1 "${wanted[@]}"
}

# try_dependencies PINS OFFERED: nothing is installed or kept, so the signatures are left to the download.
try_dependencies() {
    local name version pins=() said
    while read -r name version; do pins+=("$name-$version"); done < <(printf %s "$1")
    said=$(LC_ALL=C dnf install --assumeno --nogpgcheck --setopt=install_weak_deps=False --repofrompath="offered,$URL" \
        --setopt="offered.sslcacert=${SSL_CERT_FILE:-}" "${pins[@]}" 2>&1) || [[ $said == *'Operation aborted'* ]] || { echo "$said" >&2 && false; }
}

forget_repositories() { rm -f /etc/yum.repos.d/*.repo; }

# The index comes with the packages: a node has no createrepo.
use_repository() {
    mkdir -p /etc/yum.repos.d
    printf '[harness]\nname=harness\nbaseurl=file://%s\ngpgcheck=0\nmetadata_expire=0\n' "$1" >/etc/yum.repos.d/harness.repo
    rm -rf /var/cache/dnf/harness*
}

verb=install

install_pinned() {
    local pins=()
    while (($#)); do
        pins+=("$1-$2")
        shift 2
    done
    dnf "$verb" --assumeyes "${pins[@]}"
}

reinstall_pinned() { verb=reinstall install_pinned "$@"; }

# A transaction that was cut short leaves two versions of a package, or one whose scriptlets have not all run.
recover_pinned() {
    # Where there are none, dnf would print an error.
    if [[ -n $(dnf --quiet repoquery --duplicates) ]]; then dnf remove --assumeyes --duplicates || true; fi
    if [[ $(rpm --query --queryformat '%{EVR}' "$1") == "$2" ]]; then install_pinned "$@" && reinstall_pinned "$@"; else install_pinned "$@"; fi
}

remove_pinned() { verb=remove install_pinned "$@"; }

# rpm knows no purge.
purge_pinned() { remove_pinned "$@"; }

install_named() { dnf install --assumeyes "$@"; }

list_packages() { rpm --query --all --queryformat '%{NAME}\t%{EVR}\t%{ARCH}\n'; }

# Prints nothing when all is well. Each of the three sees something that the others miss.
audit_database() {
    local said
    said=$(rpmdb --verifydb 2>&1) || echo "rpmdb --verifydb: ${said//$'\n'/ }"
    said=$(dnf --quiet --disablerepo='*' check --dependencies 2>&1) || echo "dnf check: ${said//$'\n'/ }"
    said=$(dnf --quiet --disablerepo='*' history info last) || return
    grep -q '^Return-Code' <<<"$said" || return
    # A transaction that ended has the database's checksum, even if it failed.
    grep -qE '^End rpmdb *: *[0-9a-f]' <<<"$said" || echo "dnf's last transaction is unfinished ($(sed -n 's/^Return-Code *: //p' <<<"$said"))"
}

# rpm exits with 1 both for a difference and for a failure, so the packages are looked for first.
verify_files() {
    rpm --query "$@" >/dev/null || return
    rpm --verify --nodeps --noscripts --nomtime "$@" || (($? < 128))
}

paths_of() { rpm --query --list "$@" | grep ^/; }

shipped_paths() { rpm --query --list "$@"; }

config_of() { rpm --query --configfiles "$@"; }

# rpm cannot record other owners for its files, so this fails if it has one of these.
keep_owners() { ! printf '%s\n' "$@" | grep -Fxf <(paths_by_package) >/dev/null; }

pristine_config() {
    comm -23 <(rpm --query --configfiles "$@" | sort) \
        <(rpm --verify --nodeps --noscripts --configfiles "$@" | sed -nE 's/^(..5|missing).* c //p' | sort)
}

# Each package's name, and then its paths, one a line. A "ghost" is a name without content, such as a log.
paths_by_package() {
    rpm --query --all --queryformat '%{NAME}\n[%{FILEFLAGS:fflags}%{FILENAMES}\n]' | sed -E '\|^[a-z]*g[a-z]*/|d; s|^[a-z]*/|/|'
}

# A file that each transaction writes last.
database_file() {
    find /var/lib/dnf "$(rpm --eval '%{_dbpath}')/" -maxdepth 1 -size +0 \
        \( -name history.sqlite -o -name history.sqlite-wal -o -name rpmdb.sqlite -o -name Packages \) -printf '%T@ %p\n' |
        sort -n | tail -n 1 | cut -d' ' -f2-
}

transaction_history() {
    { since_mark /var/log/dnf.log; since_mark /var/log/dnf.rpm.log; } | sed -nE '/ (RPM transaction (start|over)\.|CRITICAL |ERROR )/p'
}

# What dnf said, then what rpm and the scriptlets said.
transaction_output() {
    since_mark /var/log/dnf.log | sed -nE 's/^\S+ (INFO|WARNING|ERROR|CRITICAL) ([^-].*)/\2/p'
    transaction_log | sed -E '/^\S+ SUBDEBUG /d; s/^\S+ (INFO|ERROR) //'
}

transaction_log() { since_mark /var/log/dnf.rpm.log | sed '/--- logging initialized ---/d'; }

transaction_began() { [[ $(transaction_history) == *'RPM transaction start.'* ]]; }

# rpm logs no phases, so they are told from what it is doing. It holds a package open from its %pre to
# the end of its %post, and enters it in the database in between, once its files are on disk.
in_phase() {
    local pid file package phase=unpack
    for pid in $(pgrep -x "$installer_names"); do
        file=$(find "/proc/$pid/fd" -lname '*.rpm' -printf '%l' -quit 2>/dev/null)
        if [[ -z $file ]] || ! transaction_began; then continue; fi
        package=$(rpm --query --nosignature --package --queryformat '%{NEVRA}' "$file")
        if timeout 5 rpm --query --quiet "$package"; then
            pgrep -P "$pid" >/dev/null || continue
            phase=configure
        fi
        echo "$phase $package"
        [[ $phase == "$1" ]]
        return
    done
    return 1
}

# dnf needs no gate to be caught in a phase.
shut_gate() { :; }
open_gate() { :; }

# A look can take longer than a phase, so dnf is frozen for each, and stays so after the last.
await_phase() {
    until transaction_began; do sleep 0.02; done
    until pkill -STOP -x "$installer_names" 2>/dev/null && in_phase "$1" >/dev/null; do
        pkill -CONT -x "$installer_names" 2>/dev/null || true
        sleep 0.05
    done
}

# dnf's lock is a file with the pid of a live process.
take_lock() {
    sleep infinity &
    echo $! >/var/lib/dnf/rpmdb_lock.pid
}
