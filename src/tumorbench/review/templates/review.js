"use strict";
// A user's words reach the page only as text nodes. An image is known by its place in `data.images`.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const {images, classes, models} = data;
const ROW_HEIGHT = 28, MOST_IN_STRIP = 120;

function element(tag, content, className = "") {
  const made = Object.assign(document.createElement(tag), {className});
  made.append(...[content].flat());
  return made;
}

// Marks

// The browser keeps each change with the correction that it replaced. One that the study has overtaken is dropped.
const STORAGE = `tumorbench-review-${data.key}`;
const changes = () => JSON.parse(localStorage.getItem(STORAGE) ?? "{}");
let marks;

function loadMarks() {
  const kept = changes();
  marks = images.correction.map((applied, at) => {
    const change = kept[images.image[at]];
    return change?.replaces === applied ? change.mark : applied;
  });
}

const labelOf = (at) => classes.includes(images.correction[at]) ? images.correction[at] : images.label[at];

function mark(value) {
  if (current === undefined) return;
  const kept = changes();
  for (const at of byId("whole").checked ? relatives(current) : [current]) {
    kept[images.image[at]] = {mark: value === images.label[at] ? "" : value, replaces: images.correction[at]};
  }
  localStorage.setItem(STORAGE, JSON.stringify(kept));
  loadMarks();
  draw();
}

function save() {
  const cell = (text) => `"${(/^\s*[=+\-@]/.test(text) ? "'" : "") + text.replaceAll('"', '""')}"`;
  const lines = marks.flatMap((value, at) => value ? [`${cell(images.path[at])},${cell(value)}\n`] : []);
  const file = new Blob(["\ufeffpath,label\n", ...lines], {type: "text/csv"});
  Object.assign(document.createElement("a"), {href: URL.createObjectURL(file), download: "corrections.csv"}).click();
}

// Filters

const chosenModels = () => byId("model").value ? [models[byId("model").value]] : models;
const answersOf = (at) => chosenModels().filter((model) => model.answer[at] >= 0).map((model) => classes[model.answer[at]]);
const errorsOf = (at) => answersOf(at).filter((answer) => answer !== labelOf(at));
const isTumour = (name) => name !== data.healthy;
const KINDS = {
  "all cases": () => true,
  "any error": (at) => errorsOf(at).length > 0,
  ...data.healthy !== null && {
    "missed tumours": (at) => errorsOf(at).includes(data.healthy),
    "false alarms": (at) => !isTumour(labelOf(at)) && errorsOf(at).length > 0,
    "wrong tumour type": (at) => isTumour(labelOf(at)) && errorsOf(at).some(isTumour),
  },
  "labelled otherwise elsewhere": (at) => Boolean(images.copy_label[at] || images.reference_label[at]),
  "marked": (at) => marks[at] !== "",
};
const SUBGROUPS = Object.entries(data.subgroups).flatMap(
  ([column, values]) => [...new Set(values.slice(0, data.tested))].sort().map((value) => ({column, value})),
);
let listed = [], place = 0;  // the cases that fit the filters, and which of them was picked
let current, tile;  // what is shown large: that case, or another image of its patient

function filter() {
  const label = classes[byId("label").value], subgroup = SUBGROUPS[byId("subgroup").value];
  const kind = byId("kind").value, words = byId("search").value.toLowerCase();
  listed = [...images.path.keys()].filter((at) =>
    (at < data.tested || kind === "marked")
    && (label === undefined || labelOf(at) === label)
    && (!subgroup || data.subgroups[subgroup.column][at] === subgroup.value)
    && `${images.path[at]}\n${images.patient[at]}\n${images.group[at]}`.toLowerCase().includes(words)
    && KINDS[kind](at));
  byId("found").textContent = `${listed.length.toLocaleString("en")} cases`;
  byId("rows").style.height = `${listed.length * ROW_HEIGHT}px`;
  pick(0);
}

// Moving about

const relatives = (at) => [...images.path.keys()]
  .filter((other) => images.person[other] === images.person[at])
  .sort((a, b) => images.firstTile[a] - images.firstTile[b]);
const slicesOf = (at) => relatives(at).flatMap((other) => Array.from(
  {length: images.endTile[other] - images.firstTile[other]}, (_, step) => [other, images.firstTile[other] + step],
));
const mapper = (at) => chosenModels().find((model) => model.mapTile[at] >= 0);

function pick(wanted) {
  place = Math.max(Math.min(wanted, listed.length - 1), 0);
  const list = byId("list"), top = place * ROW_HEIGHT, at = listed[place];
  list.scrollTop = Math.min(Math.max(list.scrollTop, top + ROW_HEIGHT - list.clientHeight), top);
  byId("whole").checked = false;
  show(at, mapper(at)?.mapTile[at] ?? images.tile[at]);
}

function show(at, slice) {
  [current, tile] = [at, slice];
  draw();
}

function turn(step) {
  if (current === undefined) return;
  const slices = slicesOf(current), next = slices[slices.findIndex(([, slice]) => slice === tile) + step];
  if (next) show(...next);
}

// Drawing

function paint(picture, slice, layers) {
  const {across} = data, sheet = Math.floor(slice / across ** 2), share = (steps) => `${100 * (steps % across) / (across - 1)}%`;
  picture.style.backgroundImage = layers.map(([name, type]) => `url("pictures/${name}-${sheet}.${type}")`).join();
  picture.style.backgroundSize = `${100 * across}%`;
  picture.style.backgroundPosition = `${share(slice)} ${share(Math.floor(slice / across))}`;
  return picture;
}

// As many of a path's last parts as it takes to tell the cases apart, up to three.
const ending = (path, parts) => path.split("/").slice(-parts).join("/");
const PARTS = [1, 2].find((parts) => new Set(images.path.map((path) => ending(path, parts))).size === images.path.length) ?? 3;

function drawList() {
  const list = byId("list"), first = Math.floor(list.scrollTop / ROW_HEIGHT);
  const rows = listed.slice(first, first + Math.ceil(list.clientHeight / ROW_HEIGHT) + 1).map((at, step) => {
    const errors = errorsOf(at), answers = [...new Set(errors.length ? errors : answersOf(at))];
    const row = element("div", [
      element("span", images.doubt[at] < 0 ? "" : `${images.doubt[at]}%`),
      element("span", ending(images.path[at], PARTS)),
      element("span", labelOf(at)),
      element("span", answers.join(", "), errors.length ? "wrong" : ""),
      element("span", marks[at], "marked"),
    ], first + step === place ? "case current" : "case");
    row.style.top = `${(first + step) * ROW_HEIGHT}px`;
    row.onclick = () => pick(first + step);
    return row;
  });
  byId("rows").replaceChildren(...rows);
}

function drawScan(at) {
  const model = mapper(at), hasMap = byId("heat").checked && model?.mapTile[at] === tile;
  paint(byId("large"), tile, [
    ...byId("mask").checked ? [["mask", "png"]] : [],
    ...hasMap ? [[`heat-${model.name}`, "png"]] : [],
    ["scan", "jpg"],
  ]);
  byId("caption").textContent = hasMap
    ? `Where ${model.name} finds most for ${classes[model.mapClass[at]]}, whatever its answer. Brighter is stronger.`
    : "The scan as the models saw it, without a heat map.";
}

function drawFacts(at) {
  const facts = [
    ["File", images.path[at]],
    ["Patient", images.patient[at] || `unknown (${images.group[at]})`],
    ["Label", images.label[at]],
    ["Applied correction", images.correction[at]],
    ["Doubt", images.doubt[at] < 0 ? "none, since it was not tested" : `${images.doubt[at]}%`],
    ["A copy's label", images.copy_label[at]],
    ["The reference's label", images.reference_label[at]],
    ...Object.entries(data.subgroups).map(([column, values]) => [column, values[at]]),
  ];
  byId("facts").replaceChildren(...facts.flatMap(([name, text]) => text ? [element("dt", name), element("dd", text)] : []));
  byId("answers").replaceChildren(...models.filter((model) => model.answer[at] >= 0).map((model) => {
    const answer = classes[model.answer[at]];
    return element("tr", [
      element("td", model.name),
      element("td", answer, answer === labelOf(at) ? "" : "wrong"),
      element("td", model.confidence ? `${model.confidence[at]}%` : ""),
    ]);
  }));
}

function button(content, pressed, onclick) {
  const made = Object.assign(element("button", content), {onclick});
  made.setAttribute("aria-pressed", pressed);
  return made;
}

function drawStrip(at) {
  const slices = slicesOf(at), here = slices.findIndex(([, slice]) => slice === tile);
  const start = Math.max(Math.min(here - MOST_IN_STRIP / 2, slices.length - MOST_IN_STRIP), 0);
  byId("whose").textContent = `${images.patient[at] ? "This patient's" : "This group's"} ${slices.length} slice${slices.length > 1 ? "s" : ""}`;
  byId("strip").replaceChildren(...slices.slice(start, start + MOST_IN_STRIP).map(([other, slice]) => button(
    [paint(element("div", [], "picture"), slice, [["scan", "jpg"]]), marks[other] ? `→ ${marks[other]}` : images.label[other]],
    slice === tile,
    () => show(other, slice),
  )));
}

// Each mark with its title and its key.
const CHOICES = [
  ...classes.map((name, index) => [name, name, index < 9 ? `${index + 1}` : ""]),
  [data.exclude, "Exclude", "X"],
  ["", "No mark", "U"],
];

function draw() {
  const excluded = marks.filter((value) => value === data.exclude).length;
  byId("count").textContent = `${excluded} to exclude, ${marks.filter(Boolean).length - excluded} to relabel`;
  byId("detail").hidden = current === undefined;
  byId("nothing").hidden = current !== undefined;
  drawList();
  if (current === undefined) return;
  drawScan(current);
  drawFacts(current);
  drawStrip(current);
  byId("marks").replaceChildren(...CHOICES.map(
    ([value, title, key]) => button([`${title} `, key && element("kbd", key)], marks[current] === value, () => mark(value)),
  ));
}

// Wiring

const KEYS = new Map([
  ["ARROWDOWN", () => pick(place + 1)],
  ["ARROWUP", () => pick(place - 1)],
  ["ARROWRIGHT", () => turn(1)],
  ["ARROWLEFT", () => turn(-1)],
  ["H", () => byId("heat").click()],
  ["M", () => byId("mask").click()],
  ["P", () => byId("whole").click()],
  ["S", save],
  ...CHOICES.map(([value, , key]) => [key, () => mark(value)]),
]);

function offer(id, everything, titles) {
  byId(id).append(new Option(everything, ""), ...titles.map((title, index) => new Option(title, index)));
}

offer("model", "any", models.map((model) => model.name));
offer("label", "all", classes);
offer("subgroup", "all", SUBGROUPS.map(({column, value}) => `${column}: ${value}`));
byId("subgroup").parentElement.hidden = !SUBGROUPS.length;
byId("kind").append(...Object.keys(KINDS).map((name) => new Option(name)));
byId("filters").oninput = filter;
// Once a filter is set, the keys go back to the cases.
byId("filters").onchange = byId("filters").onsubmit = (event) => {
  event.preventDefault();
  document.activeElement.blur();
};
byId("heat").onchange = byId("mask").onchange = draw;
byId("save").onclick = save;
byId("list").onscroll = window.onresize = drawList;
window.onstorage = () => {  // another tab has marked something
  loadMarks();
  draw();
};
document.onkeydown = (event) => {
  const action = KEYS.get(event.key.toUpperCase());
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.closest("#filters")) return;
  event.preventDefault();
  action();
};
loadMarks();
filter();
