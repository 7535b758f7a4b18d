"""Installs conda-forge's build of a program: conda_tool.py FOLDER SPEC..."""

import asyncio
import os
import sys

from rattler import Channel, ChannelConfig, VirtualPackage, install, solve


async def create(folder: str, specs: list[str]) -> None:
    alias = os.environ.get("CONDA_CHANNEL_ALIAS")
    config = ChannelConfig(alias.rstrip("/") + "/") if alias else ChannelConfig()
    records = await solve(
        [Channel("conda-forge", config)],
        specs,
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], sys.argv[2:]))
    # rattler's threads can crash an interpreter that shuts down in the usual way.
    os._exit(0)
