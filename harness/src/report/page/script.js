"use strict";
const { results, answer, headline, known, trees, notices, caveats, logs } = JSON.parse(document.getElementById("data").textContent);
const cells = results.cells;
const MARKS = {
  passed: "✓ passed", "known-failure": "≈ known", failed: "✗ FAILED", "unexpected-pass": "! UNEXPECTED PASS",
  error: "⚠ ERROR", skipped: "– skipped", cancelled: "… CANCELLED", "not-applicable": "– not applicable", blocked: "⊘ blocked",
};
const CHANGES = ["newly-failing", "flaky", "new", "still-failing", "fixed"];
const CARDS = 8;

// Children are appended as nodes or as text, and never parsed.
function make(name, attributes, ...children) {
  const element = document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element[key] = value;
    else element.setAttribute(key, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}
const plain = (name) => (...children) => make(name, {}, children);
const [h2, p, ul, li, tr, td, th, pre, b] = ["h2", "p", "ul", "li", "tr", "td", "th", "pre", "b"].map(plain);
const faint = (...children) => make("span", { class: "faint" }, children);
const tag = (kind, text) => make("span", { class: `tag ${kind}` }, text);
const mark = (status) => make("span", { class: `mark ${status}` }, MARKS[status]);
const table = (heads, rows) => make("table", {}, heads && make("thead", {}, tr(heads.map((head) => th(head)))), make("tbody", {}, rows));
const section = (title, items, draw) => items?.length > 0 && [h2(title), draw(items)];
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const spaced = (word) => word.replace("-", " ");

const title = (cell) => (cell.attempt ? `${cell.id} #${cell.attempt}` : cell.id);
const link = (cell, ...children) => make("a", { href: `#${encodeURIComponent(title(cell))}`, title: title(cell) }, children);
const isRed = (cell) => ["failed", "unexpected-pass", "error"].includes(cell.outcome);
const isBad = (check) => ["failed", "error"].includes(check.status);
const standIns = (cell) => Object.entries(cell.stand_ins).map(([name, real]) => tag("stand-in", `${name} stands in for ${real}`));
const changeTag = (cell) => cell.change && tag(cell.change, spaced(cell.change));

function command(text) {
  const copy = (event) => navigator.clipboard?.writeText(text).then(() => (event.target.textContent = "Copied"));
  return text && make("div", { class: "command" }, make("code", {}, text), make("button", { onclick: copy }, "Copy"));
}

// Lines of a diff get a colour by their first character.
const CHANGED = { "+": "added", "-": "removed", "~": "altered" };
const evidence = (lines) => pre(lines.map((line) => make("span", { class: /^ *--- /.test(line) ? "file" : CHANGED[line.trimStart()[0]] ?? "" }, `${line}\n`)));

// The problems of a tree, under the file that each is in.
function byFile(problems) {
  const files = new Map();
  for (const { place, text } of problems) {
    const [, file, line] = place?.match(/^(.*?)(?::(\d+))?$/s) ?? [null, "the whole tree"];
    files.set(file, [...(files.get(file) ?? []), { line, text: text.replace(`${place}: `, "") }]);
  }
  const row = ({ line, text }) => tr(td(faint(line ? `line ${line}` : "")), td(text));
  const entry = ([file, found]) => make("div", { class: "by-file" }, p(make("code", {}, file), faint(` ${counted(found.length, "problem")}`)),
    table(null, found.sort((one, other) => (one.line ?? 0) - (other.line ?? 0)).map(row)));
  return few([...files], entry);
}
const isOfTree = (check) => check.id === "tree" && check.problems?.length > 0;

function card(cell) {
  const findings = cell.checks.filter((check) => isBad(check) && !check.known);
  return make("div", { class: "card" },
    p(changeTag(cell), mark(cell.outcome), " ", link(cell, b(title(cell))), standIns(cell)),
    cell.diagnoses.map((found) => p(b("Cause: "), found.says)),
    cell.reason && p(cell.reason.slice(0, 400)),
    findings.slice(0, 3).map((check) => [
      p(b(check.id), faint(` on ${check.node}: `), !isOfTree(check) && (check.observed ?? check.reason ?? "").slice(0, 300)),
      isOfTree(check) && byFile(check.problems)]),
    findings.length > 3 && p(faint(`and ${findings.slice(3).map((check) => check.id).join(", ")}`)),
    command(cell.rerun));
}

function findingCard(finding) {
  const all = finding.cells.map((id) => cells.find((cell) => cell.id === id && cell.outcome === "failed")).filter(Boolean);
  const trial = all[0]?.trial;
  return make("div", { class: "card" },
    p(mark("failed"), " ", b(finding.name), !finding.confirmed && tag("flaky", "not confirmed")),
    trial?.description && p(faint("Circumstance: "), trial.description),
    p(faint("Result: "), finding.gist),
    ul(all.map((cell) => li(link(cell, title(cell))))),
    trial?.scenario && make("details", {}, make("summary", {}, `findings/${finding.name}.yaml`), pre(trial.scenario)),
    command(all[0]?.rerun));
}

// The first few, and the rest once they are asked for.
function few(items, draw, count = CARDS) {
  const rest = make("details", {}, make("summary", {}, `${items.length - count} more`));
  rest.addEventListener("toggle", () => rest.append(...items.slice(count).map(draw)), { once: true });
  return [items.slice(0, count).map(draw), items.length > count && rest];
}

function rowOf(cell) {
  const others = Object.entries(cell.axes).filter(([axis]) => !["platform", "path", "from", "to", "via"].includes(axis));
  return [cell.axes.path?.replaceAll("->", "→"), cell.axes.via, ...others.map((pair) => pair.join("="))].filter(Boolean).join(" · ") || cell.id;
}

function grid(shown) {
  const rows = new Map(), columns = new Map();
  for (const cell of shown) {
    const platform = cell.axes.platform ?? "", row = rows.get(rowOf(cell)) ?? new Map();
    rows.set(rowOf(cell), row.set(platform, [...(row.get(platform) ?? []), cell]));
    columns.set(platform, cell.stand_ins[platform]);
  }
  const entry = (cell) => link(cell, mark(cell.outcome), changeTag(cell), cell.reboot_due && tag("reboot", "reboot due"));
  const heads = [...columns].map(([name, real]) => [name, typeof real === "string" && tag("stand-in", "stand-in")]);
  const line = ([name, row]) => tr(make("th", { scope: "row" }, name), [...columns.keys()].map((platform) => td((row.get(platform) ?? []).map(entry))));
  return shown.length ? table(["path", ...heads], [...rows].map(line)) : p("No cell fits these filters.");
}

function filteredGrid() {
  const holder = make("div", { class: "grid" }), picked = new Set();
  const search = make("input", { type: "search", placeholder: "Filter by id, check or finding", "aria-label": "Filter", oninput: draw });
  const words = (cell) => [cell.id, cell.reason, ...cell.checks.filter(isBad).flatMap((check) => [check.id, check.observed])].join(" ").toLowerCase();
  function draw() {
    const terms = search.value.toLowerCase().split(/\s+/);
    const fits = (cell) => (!picked.size || picked.has(cell.outcome) || picked.has(cell.change)) && terms.every((term) => words(cell).includes(term));
    holder.replaceChildren(grid(cells.filter(fits)));
  }
  function toggle(kind) {
    const count = cells.filter((cell) => cell.outcome === kind || cell.change === kind).length;
    const onclick = (event) => {
      event.currentTarget.setAttribute("aria-pressed", !picked.delete(kind) && Boolean(picked.add(kind)));
      draw();
    };
    return count > 0 && make("button", { "aria-pressed": false, onclick }, MARKS[kind] ? mark(kind) : spaced(kind), ` ${count}`);
  }
  draw();
  return [make("div", { class: "filters" }, search, [...Object.keys(MARKS), ...CHANGES].map(toggle)), holder];
}

function checkRow(check) {
  const field = (label, text) => text && p(faint(`${label} `), text);
  return tr(td(b(check.id), p(faint(`${check.node}, ${check.step}`))), td(mark(check.known ? "known-failure" : check.status)),
    td(field("expected", check.expected), isOfTree(check) ? byFile(check.problems) : field(check.expected ? "observed" : "", check.observed),
      field("", check.reason), isBad(check) && field("at", check.at),
      (check.notices ?? []).map((line) => field("notice", line)),
      check.known && field("known", `${check.known.reason} ${check.known.reference ?? ""}`),
      check.evidence && make("details", isBad(check) ? { open: "" } : {}, make("summary", {}, "evidence"), evidence(check.evidence))));
}

// One row each for the job, the installer and the service, on one clock, so that a wait of one for another lines up.
function hopTimeline({ node, step, spans }) {
  const total = Math.max(0.1, ...spans.map((span) => span.end));
  const percent = (seconds) => `${(100 * seconds) / total}%`;
  const words = (span) => `${span.state} from ${span.start} s to ${span.end} s`;
  const bar = (span) => make("span", { class: "span", "data-state": span.state, title: words(span),
    style: `left:${percent(span.start)};width:${percent(span.end - span.start)}` }, span.state);
  const lanes = ["job", "installer", "service"].map((name) => [name, spans.filter((span) => span.lane === name)]).filter(([, own]) => own.length);
  const scale = make("div", { class: "scale" }, [0, 1, 2, 3, 4].map((quarter) => faint(`${((total * quarter) / 4).toFixed(total < 20 ? 1 : 0)} s`)));
  return make("div", { class: "hop" }, p(faint(`${node}, ${step}, in seconds since it was sent`)),
    table(null, [lanes.map(([name, own]) => tr(td(name), td(make("div", { class: "lane" }, own.map(bar))))), tr(td(), td(scale))]),
    make("details", {}, make("summary", {}, "as text"), ul(lanes.map(([name, own]) => li(b(`${name}: `), own.map(words).join(", "))))));
}

function timeline(phases) {
  const total = Math.max(0.1, ...phases.map((phase) => phase.start + phase.seconds));
  const bar = (phase) => make("div", { class: "bar", style: `margin-left:${(100 * phase.start) / total}%;width:${(100 * phase.seconds) / total}%` });
  const time = (phase) => [`${phase.seconds.toFixed(1)} s`, phase.waited >= 1 && faint(` (${phase.waited.toFixed(0)} s for a core)`)];
  return table(null, phases.map((phase) => tr(td(phase.name), td(time(phase)), make("td", { class: "track" }, bar(phase)))));
}

function logEntry(cell, [name, text]) {
  const file = make("a", { href: `./${[...cell.logs.split("/"), name].map(encodeURIComponent).join("/")}` }, name);
  return text === null ? p(file) : make("details", {}, make("summary", {}, file), pre(text));
}

function details(cell) {
  const inputs = Object.values(cell.inputs ?? {}).flatMap(Object.entries).map(([name, value]) => `${name}: ${[value].flat().join(" → ")}`);
  const list = (items) => ul(items.map((item) => li(item)));
  return [
    h2(mark(cell.outcome), " ", title(cell), changeTag(cell), standIns(cell)),
    cell.reason && pre(cell.reason),
    Object.entries(cell.reboot_due ?? {}).map(([node, why]) => p(tag("reboot", "reboot due"), `${node}: ${why}`)),
    Object.entries(cell.trees ?? {}).map(([node, line]) => p(`The tree on ${node}: ${line}`)),
    command(cell.rerun),
    cell.trial && section("Trial", [cell.trial.description, ...(cell.trial.done ?? [])].filter(Boolean), list),
    section("Diagnosis", cell.diagnoses, (all) => all.map((found) => [p(found.says), pre(found.evidence.join("\n"))])),
    section("Timeline of the upgrade", cell.timelines, (all) => few(all, hopTimeline, 3)),
    section("Checks", cell.checks, (all) => table(null, [...all.filter(isBad), ...all.filter((check) => !isBad(check))].map(checkRow))),
    section("Not run", cell.not_run, list),
    section("Before and after", cell.differences, (all) =>
      table(["what", "before", "after"], all.map((it) => tr(td(it.what, p(faint(`${it.node}, ${it.step}`))), td(it.before), td(it.after))))),
    section("Where the time went", cell.phases, timeline),
    section("Logs", Object.entries(logs[title(cell)] ?? {}), (all) => all.map((entry) => logEntry(cell, entry))),
    section("Images and packages", [...cell.notes, ...inputs], list),
  ];
}

const dialog = document.querySelector("dialog");
function followAddress() {
  const cell = cells.find((other) => `#${encodeURIComponent(title(other))}` === location.hash);
  if (!cell) return dialog.close();
  dialog.replaceChildren(make("button", { onclick: () => dialog.close() }, "Close"), make("div", {}, details(cell)));
  dialog.showModal();
}
dialog.onclose = () => history.replaceState(null, "", "#");
window.onhashchange = followAddress;

const rank = (cell) => (cell.change ? CHANGES.indexOf(cell.change) : CHANGES.length);
const red = cells.filter(isRed).sort((one, other) => rank(one) - rank(other));
const gaps = [...(results.gaps ?? []).map((gap) => ["incomplete", gap]), ...(results.no_longer_run ?? []).map((id) => ["no longer run", id])];
const skips = new Map();
for (const cell of cells.filter((other) => other.outcome === "skipped")) skips.set(cell.reason, (skips.get(cell.reason) ?? 0) + 1);

const sharedLines = (all) => few(all, ([line, where]) => p(line, faint(` in ${where}`)));

document.title = `${results.scenario}: ${headline}`;
document.querySelector("main").append(make("div", {},
  make("h1", {}, `${results.scenario}: `, make("span", { class: headline.startsWith("green") ? "passed" : "failed" }, headline)),
  make("p", { class: "answer" }, answer),
  p(faint(`${counted(cells.length, "cell")} · started ${results.started} · ${Math.round(results.seconds)} s · harness ${results.harness}`,
    results.baseline && ` · compared with ${results.baseline}`)),
  section("Findings", results.findings, (all) => few(all, findingCard)),
  section("To look at", red.filter((cell) => !results.findings?.some((it) => it.cells.includes(cell.id))), (all) => few(all, card)),
  section("Not covered", gaps, (all) => few(all, ([kind, text]) => p(tag("lost", kind), text))),
  h2("Platform by path"), filteredGrid(),
  section("Failures that the scenario declares", known, sharedLines),
  section("The tree", trees, sharedLines),
  section("Notices", notices, sharedLines),
  section("Skipped", [...skips], (all) => ul(all.map(([reason, count]) => li(b(`${count} × `), reason)))),
  section("What this does not prove", caveats, (all) => ul(all.map(([label, text]) => li(b(`${label}: `), text))))));
followAddress();
