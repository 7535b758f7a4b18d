"""Runs on a minion: reports what its Salt makes of a tree, and applies nothing."""

from __future__ import annotations

import copy
import hashlib
import json
import logging
import sys
from pathlib import Path
from typing import Any

import salt.client
import salt.config
import salt.exceptions
import salt.loader
import salt.pillar
import salt.state
import salt.utils.templates
from apply import state_of
from config_uses import in_configuration
from deprecations import Deprecations
from jinja_uses import ENVIRONMENT
from masking import Mask, leaves
from providers import Providers
from render_errors import error_of, errors_of, line_of, sls_file
from scan import Scan

Entry = dict[str, Any]

# These differ from one process or one release of Salt to the next by their nature.
OWN_GRAINS = ("pid", "saltversion", "python", "saltpath", "path", "cwd", "systempath")


def sls_names(root: str) -> list[str]:
    files = (
        file.relative_to(root).with_suffix("") for file in Path(root).rglob("*.sls")
    )
    # Salt cannot reach a file that has a dot in its path.
    names = (".".join(file.parts) for file in files if "." not in str(file))
    return sorted({name.removesuffix(".init") for name in names} - {"top"})


def value_of(value: Any, shown: str) -> Entry:
    real = json.dumps([(path, repr(leaf)) for path, leaf in sorted(leaves(value))])
    return {"digest": hashlib.sha256(real.encode()).hexdigest(), "shown": shown}


class Inspection:
    def __init__(self, request: Entry) -> None:
        self.request, self.tree, self.pillar = (
            request,
            request["tree"],
            request["pillar"],
        )
        self.deprecations = Deprecations(self.tree)
        self.own_files = {
            "file_client": "local",
            "file_roots": {"base": [self.tree]},
            "pillar_roots": {"base": [self.pillar]},
        }
        opts = salt.config.minion_config("/etc/salt/minion")
        opts.update(self.own_files if request["masterless"] else {})
        self.config = copy.deepcopy(opts)
        self.minion = salt.client.Caller(mopts=opts).sminion
        self.grains = dict(self.minion.opts["grains"])
        self.file_errors: list[Entry] = []

    def call(self, function: str, *args: str, **kwargs: Any) -> Any:
        """Salt's messages come as a list, in place of a result."""
        try:
            value = self.minion.functions[function](*args, **kwargs)
        except salt.exceptions.SaltException as error:
            return [str(error)]
        return value if isinstance(value, (dict, list)) else [str(value)]

    def local_opts(self) -> Entry:
        return {**self.config, **self.own_files, "grains": self.grains}

    def render_pillar_files(self) -> dict[str, Any]:
        """With this minion's Salt, since the master's may be of another release."""
        opts = {**self.local_opts(), "pillar_safe_render_error": False}
        pillar = salt.pillar.Pillar(opts, self.grains, opts["id"], "base")
        rendered = {}
        for name in sls_names(self.pillar):
            file = sls_file(self.pillar, name)
            with self.deprecations.within(file):
                rendered[name], _, errors = pillar.render_pstate(name, "base", {})
            self.note_errors(errors, self.pillar, file)
        return rendered

    def render_state_files(self) -> None:
        names = sls_names(self.tree)
        pillar = self.minion.opts["pillar"]
        # Through the master if there is one: a file may import from a gitfs remote.
        opts = copy.deepcopy(self.minion.opts)
        override = self.request["options"].get("pillar")
        with salt.state.HighState(opts, override, initial_pillar=pillar) as high:
            high.push_active()
            # Salt does not render again an include that it believes to have seen.
            seen = {f"base:{name}" for name in names}
            for name in names:
                file = sls_file(self.tree, name)
                with self.deprecations.within(file):
                    _, errors = high.render_state(name, "base", seen, {"base": names})
                self.note_errors(errors, self.tree, file)
            high.pop_active()

    def note_errors(self, messages: list[Any], root: str, file: str) -> None:
        for error in (error_of(str(message), root) for message in messages):
            self.file_errors.append({**error, "file": error["file"] or file})

    def compile(self, names: list[str]) -> Any:
        function = "state.show_sls" if names else "state.show_highstate"
        joined = [",".join(names)] if names else []
        return self.call(function, *joined, **self.request["options"])

    def dry_run(self, names: list[str]) -> Any:
        joined = [",".join(names)] if names else []
        options = {**self.request["options"], "test": True, "concurrent": True}
        return self.call("state.apply", *joined, **options)

    def try_out(self) -> tuple[Entry, Entry, list[Any]]:
        """The compiled states, the results of a dry run, and what prevents either."""
        names = self.request["states"]
        compiled = self.compile(names)
        results = self.dry_run(names) if isinstance(compiled, dict) else compiled
        if isinstance(results, dict):
            return compiled, results, []
        # One file that does not compile must not hide what the others would do.
        top = self.call("state.show_top")
        if not names and isinstance(top, dict):
            names = [name for each in top.values() for name in each]
        partial: Entry = {}
        for name in names if len(names) > 1 else []:
            if isinstance(alone := self.dry_run([name]), dict):
                partial.update(alone)
        unmet = "The following requisites were not found"
        partial = {k: v for k, v in partial.items() if unmet not in str(v["comment"])}
        return compiled if isinstance(compiled, dict) else {}, partial, results

    def states_in(self, compiled: Entry) -> dict[str, tuple[str, str, Entry]]:
        """Each compiled state by a name for people, with its kind, file and arguments."""
        found = {}
        for identifier, modules in compiled.items():
            if not isinstance(modules, dict):
                continue
            file = sls_file(self.tree, modules.get("__sls__", ""))
            for module, body in modules.items():
                if not module.startswith("__"):
                    function = next((it for it in body if isinstance(it, str)), "")
                    maps = (each for each in body if isinstance(each, dict))
                    arguments = {k: v for each in maps for k, v in each.items()}
                    # Salt numbers the states itself, so one more would move them all.
                    arguments.pop("order", None)
                    kind = f"{module}.{function}"
                    found[f"{kind}[{identifier}]"] = kind, file, arguments
        return found

    def with_status(self, uses: list[Entry]) -> list[Entry]:
        opts, functions = self.minion.opts, self.minion.functions
        serializers = salt.loader.serializers(opts)
        states = salt.loader.states(opts, functions, self.minion.utils, serializers)
        providers = Providers(opts, {"modules": functions, "states": states})
        filters = salt.utils.templates.JinjaFilter.salt_jinja_filters
        listed = {"grains": self.grains, "filters": {**ENVIRONMENT.filters, **filters}}
        known: dict[tuple[str, str], tuple[Entry, str | None]] = {}
        for use in uses:
            key = kind, name = use["kind"], use["name"]
            if kind in listed:
                use["provided"] = "loads" if name in listed[kind] else "absent"
                continue
            if key not in known:
                known[key] = providers.status(*key), providers.deprecation(*key)
            status, deprecation = known[key]
            use.update(status)
            if deprecation:
                place = {"file": use["file"], "line": use["line"]}
                self.deprecations.found.append({**place, "message": deprecation})
        return uses

    def report(self) -> Entry:
        scan = Scan()
        scan.add_folder(Path(self.tree), is_pillar=False)
        scan.add_folder(Path(self.pillar), is_pillar=True)
        pillar_files = self.render_pillar_files()
        compiled, results, messages = self.try_out()
        self.render_state_files()
        states = self.states_in(compiled)

        # What was compiled is used, whatever guards it and however Jinja named it.
        ran = {(kind, file) for kind, file, _ in states.values()}
        scanned = {
            (use["name"], use["file"]) for use in scan.uses if not use["guarded"]
        }
        lines = {(use["name"], use["file"]): use["line"] for use in scan.uses}
        uses = scan.uses + in_configuration("minion") + self.request["controller_uses"]
        for name, file in sorted(ran - scanned):
            line = lines.get((name, file))
            uses.append({"kind": "states", "name": name, "file": file, "line": line})
        uses = self.with_status(uses)

        pillar = self.minion.opts["pillar"]
        mask = Mask(pillar, pillar_files, self.request["options"].get("pillar"))

        def shown(value: Any) -> Entry:
            plain = value if isinstance(value, str) else json.dumps(value, default=repr)
            return value_of(value, mask(plain))

        def hidden(data: Any) -> Entry:
            return {path: {"": value_of(leaf, "***")} for path, leaf in leaves(data)}

        ordered = sorted(results.items(), key=lambda it: it[1].get("__run_num__", 0))
        predicted = [
            {
                **state_of(key, result, self.tree),
                "ok": result.get("result") is not False,
                "changed": result.get("result") is None or bool(result.get("changes")),
            }
            for key, result in ordered
        ]
        for state in predicted:
            state["line"] = line_of(state["file"], state["id"])
        errors = errors_of(list(map(str, messages)), self.tree, self.pillar)
        compared = {
            "compiled states": {
                title: {str(key): shown(value) for key, value in arguments.items()}
                for title, (_, _, arguments) in states.items()
            },
            "pillar": hidden(pillar),
            "pillar files": hidden(pillar_files),
            "grains": {
                name: {"": shown(value)}
                for name, value in self.grains.items()
                if not name.startswith(OWN_GRAINS)
            },
        }
        if not compiled:
            del compared["compiled states"]
        return {
            "files": scan.files,
            "uses": uses,
            "unscanned": scan.unscanned,
            "file_errors": mask.over(self.file_errors),
            "dry_run": {"errors": mask.over(errors), "states": mask.over(predicted)},
            "deprecations": mask.over(self.deprecations.found),
            "compared": compared,
        }


if __name__ == "__main__":
    # Salt and a tree's own modules print, which must not mix with the report.
    stdout, sys.stdout = sys.stdout, sys.stderr
    # Salt's log quotes rendered files, with the pillar's values in them.
    logging.disable()
    json.dump(Inspection(json.load(sys.stdin)).report(), stdout)
