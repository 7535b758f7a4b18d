"""The minion's loaders, as a new process finds them. Nothing is loaded yet."""

from __future__ import annotations

from typing import Any

import salt.config
import salt.loader


def loaders() -> dict[str, Any]:
    opts = salt.config.minion_config("/etc/salt/minion")
    opts.update(file_client="local", pillar={})
    opts["grains"] = salt.loader.grains(opts)
    utils = salt.loader.utils(opts)
    modules = salt.loader.minion_mods(opts, utils=utils)
    states = salt.loader.states(opts, modules, utils, salt.loader.serializers(opts))
    return {"modules": modules, "states": states}
