"""Installs conda-forge packages into a folder: conda_prefix.py FOLDER SPEC..."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import (
    BuildString,
    Channel,
    ChannelConfig,
    Gateway,
    GenericVirtualPackage,
    PackageName,
    Version,
    install,
    solve,
)

CACHE = Path("/build/cache/conda")
# RHEL 8's: the packages must run on systems older than the builder.
OLDEST_GLIBC = "2.28"


def conda_forge() -> Channel:
    alias = os.environ.get("CONDA_CHANNEL_ALIAS")
    config = ChannelConfig(alias.rstrip("/") + "/") if alias else ChannelConfig()
    return Channel("conda-forge", config)


async def create(prefix: Path, specs: list[str]) -> None:
    system = {"__glibc": OLDEST_GLIBC, "__linux": "4.18", "__unix": "0"}
    records = await solve(
        [conda_forge()],
        specs,
        gateway=Gateway(cache_dir=CACHE / "index"),
        virtual_packages=[
            GenericVirtualPackage(PackageName(name), Version(version), BuildString("0"))
            for name, version in system.items()
        ],
    )
    await install(records, prefix, cache_dir=CACHE / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), sys.argv[2:]))
    # rattler's threads can crash an interpreter that shuts down in the usual way.
    os._exit(0)
