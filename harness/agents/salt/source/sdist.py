"""Lists and fetches Salt's sdists through pip, so that the user's pip settings apply.

`pip download` would run the sdist's setup.py, hence pip's internals. They are stable
here because the builder has Debian 12's pip.
"""

import argparse
import hashlib
import io
import sys
import tarfile
from pathlib import Path
from typing import Any

from pip._internal.commands import create_command
from pip._vendor.packaging.specifiers import SpecifierSet

CANNOT_BE_BUILT = 3


class Index:
    """The package index that pip is set to use."""

    def __init__(self) -> None:
        command: Any = create_command("download")
        options, _ = command.parse_args(["--pre", "--no-cache-dir"])
        self._session = command._build_session(options)
        self._finder = command._build_package_finder(
            options, self._session, ignore_requires_python=True
        )

    def sdists(self) -> dict[str, Any]:
        """Maps each version of Salt to the link of its sdist."""
        links = {
            str(candidate.version): candidate.link
            for candidate in self._finder.find_all_candidates("salt")
            if candidate.link.filename.endswith(".tar.gz")
        }
        if not links:
            sys.exit("pip finds no Salt sdist: check the network and PIP_INDEX_URL")
        return links

    def download(self, link: Any) -> bytes:
        """Returns the file behind a link, once it matches the index's digest."""
        if link.hash_name != "sha256":
            sys.exit(f"the package index gives no sha256 for {link.filename}")
        # Some servers label a .tar.gz as gzip-encoded, which must not be undone.
        response = self._session.get(
            link.url_without_fragment,
            headers={"Accept-Encoding": "identity"},
            stream=True,
        )
        if not response.ok:
            sys.exit(f"cannot download {link.filename}: HTTP {response.status_code}")
        content: bytes = response.raw.read(decode_content=False)
        digest = hashlib.sha256(content).hexdigest()
        if digest != link.hash:
            sys.exit(f"{link.filename} has sha256 {digest}, the index says {link.hash}")
        return content


def unpack(archive: bytes, folder: Path) -> None:
    """Makes the archive's one top folder the given folder."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        top = Path(tar.getnames()[0]).parts[0]
        tar.extractall(folder.parent)
    (folder.parent / top).rename(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    listing = actions.add_parser("list", help="print the versions in a range")
    listing.add_argument("range")
    fetching = actions.add_parser("fetch", help="unpack one version of a range")
    fetching.add_argument("range")
    fetching.add_argument("version")
    fetching.add_argument("folder", type=Path)
    args = parser.parse_args()

    taken = SpecifierSet(args.range, prereleases=True)
    index = Index()
    sdists = index.sdists()
    if args.action == "list":
        print("\n".join(version for version in sdists if version in taken))
        return

    # Packages spell a pre-release 3008.0~rc1, and the index 3008.0rc1.
    version = args.version.replace("~", "")
    if version not in sdists:
        sys.exit(f"the package index has no sdist of Salt {version}")
    if version not in taken:
        print(f"this recipe takes Salt {args.range}, not {version}", file=sys.stderr)
        sys.exit(CANNOT_BE_BUILT)
    unpack(index.download(sdists[version]), args.folder)


if __name__ == "__main__":
    main()
