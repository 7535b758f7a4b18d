"""The rpm half of repository.sh, through dnf's own library."""

import os
import shutil
import subprocess
import sys
from typing import Any

import dnf

CACHE = "/build/dnf"
TRUSTED = ["rpmkeys", "--dbpath", "/build/trusted"]


def open_repository(cache: str) -> Any:
    base = dnf.Base()
    base.conf.cachedir = cache
    base.conf.releasever = "0"
    base.conf.retries = 3
    base.conf.timeout = 30
    base.conf.sslcacert = os.environ.get("SSL_CERT_FILE", "")
    base.repos.add_new_repo(
        "source", base.conf, baseurl=[os.environ["URL"]], skip_if_unavailable=False
    )
    base.fill_sack(load_system_repo=False)
    return base


def require_signature(path: str) -> None:
    # At the default level a package with no signature at all would pass.
    strict = ["--define", "_pkgverify_level all", "--checksig", path]
    if subprocess.run([*TRUSTED, *strict], stdout=sys.stderr, check=False).returncode:
        sys.exit(f"{os.path.basename(path)} has no good signature by the given key")


def report_failure(_payload: object, status: object, message: object) -> None:
    """dnf's own error says only that every mirror was tried, and not why each failed."""
    if status == dnf.callback.STATUS_MIRROR:
        print(message, file=sys.stderr)


def related(available: Any, pins: list[str]) -> set[str]:
    found: set[Any] = set()
    for name, version in zip(pins[::2], pins[1::2], strict=True):
        found.update(available.filter(name=name, evr=version))
    new = found
    while new:
        needs = [need for package in new for need in package.requires]
        new = {other for need in needs for other in providers(available, need)} - found
        found = found | new
    return {package.name for package in found}


def providers(available: Any, need: Any) -> Any:
    by_name = available.filter(provides=need)
    return by_name or available.filter(file=str(need))


def main() -> None:
    # dnf locks its cache for a download, so each gets a copy.
    is_download = sys.argv[1] == "get"
    base = open_repository(
        shutil.copytree(CACHE, f"{sys.argv[5]}.dnf") if is_download else CACHE
    )
    if sys.argv[1] == "prepare":
        subprocess.run([*TRUSTED, "--import", "/build/key.asc"], check=True)
        return
    own = [base.conf.substitutions["basearch"], "noarch"]
    packages = {
        (package.name, package.evr, package.returnIdSum()[1]): package
        for package in base.sack.query().available().filter(arch=own)
    }
    if sys.argv[1] == "list":
        print("\n".join("\t".join(fields) for fields in packages))
        return
    if sys.argv[1] == "related":
        available = base.sack.query().available().filter(arch=own)
        print("\n".join(sorted(related(available, sys.argv[2:]))))
        return
    name, version, checksum, folder = sys.argv[2:]
    package = packages.get((name, version, checksum))
    if package is None:
        sys.exit(f"{name} {version} changed in the repository during this run")
    progress = dnf.callback.NullDownloadProgress()
    progress.end = report_failure
    base.download_packages([package], progress)
    require_signature(package.localPkg())
    shutil.move(package.localPkg(), folder)
    shutil.rmtree(base.conf.cachedir)


if __name__ == "__main__":
    try:
        main()
    except dnf.exceptions.Error as error:
        sys.exit(str(error))
