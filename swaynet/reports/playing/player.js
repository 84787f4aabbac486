// The player's controls, each run's panel, and the address, which follows the view as the view follows it.
const root = document.getElementById("player"), usual = { ...view };
let timer = null, addressTimer = null;

const bar = make(root, "div", { class: "controls" });
const play = make(bar, "button", { type: "button", id: "play" }, "Play");
const slider = make(bar, "input", { type: "range", id: "slider", min: 0, max: lastFrame, "aria-label": "time" });
const clock = make(bar, "output", { id: "clock" });
const options = make(root, "div", { class: "options" });

function select(label, id, choices, onchange) {
  const element = make(make(options, "label", {}, `${label} `), "select", { id });
  for (const [value, text] of new Map(choices)) make(element, "option", { value }, text);
  element.parentNode.hidden = element.length < 2;
  element.onchange = () => onchange(element.value);
  return element;
}
const everyMap = data.runs.flatMap(run => run.maps), titles = measures => measures.map(measure => [measure.title, measure.title]);
const subjects = [
  ...data.runs.flatMap(run => run.names.map(name => ["agent", name])),
  ...everyMap.flatMap(map => map.arcs.map(ends => [map.kind, ...ends.map(end => map.names[end])])),
];
const picker = select("details of", "subject", [["null", "nothing"], ...subjects.map(one => [JSON.stringify(one), `${one[0]} ${one.slice(1).join(" → ")}`])],
  value => goTo({ subject: JSON.parse(value) }, view.zoom > 1));
const selects = {
  map: select("show", "map", everyMap.map(map => [map.kind, `${map.kind}s`]), map => change({ map, zoom: 1 })),
  agentsBy: select("agents by", "agents-by", titles(data.runs.flatMap(run => run.measures)), agentsBy => change({ agentsBy })),
  linksBy: select("links by", "links-by", titles(data.runs.flatMap(run => run.maps[0].measures)), linksBy => change({ linksBy })),
};
for (const name in selects) view[name] = usual[name] = selects[name].value;
const speed = select("speed", "speed", [[1, "1×"], [0.25, "¼×"], [4, "4×"]], () => setPlaying(timer !== null));

const grid = make(root, "div", { class: data.runs.length > 1 ? "panels two" : "panels" });
const panels = data.runs.map(run => {
  const outer = make(grid, "div", { class: "run" });
  if (data.runs.length > 1) make(outer, "h3", {}, run.label);
  const panel = make(outer, "div", { class: "panel" }), graph = graphOf(make(panel, "div"), run), side = make(panel, "div", { class: "side" });
  const chart = chartOf(make(side, "div"), run);
  if (run.marks.length) listMarks(make(side, "div"), run, graph);
  for (const note of run.notes) make(outer, "p", { class: "caption" }, note);
  return { run, graph, chart, details: make(side, "div", { class: "details" }) };
});

function listMarks(parent, run, graph) {
  make(parent, "p", { class: "chart-title" }, "Go to a fault or a long wait");
  const list = make(parent, "ol", { class: "marks" });
  for (const mark of run.marks) {
    const button = make(make(list, "li"), "button", { type: "button" });
    key(button, `${data.clock[mark.frame]}: ${mark.title}`, mark.spans.length ? `background:${bandOf(run, mark)};opacity:.4` : "");
    button.onclick = () => {
      setPlaying(false);
      goTo({ frame: mark.frame, subject: mark.subject }, true, graph);
      if (graph.svg.getBoundingClientRect().top < 0) graph.svg.scrollIntoView();
    };
  }
}

// Shows a subject on a map that has it. If it `zooms`, it does so as near as that takes.
function goTo(changes, zooms, graph = panels[0].graph) {
  const kind = changes.subject?.[0];
  change({ ...changes, ...(everyMap.some(map => map.kind === kind) && { map: kind }) });
  if (zooms) change(graph.around(changes.subject));
}

function change(changes) {
  Object.assign(view, changes);
  if (view.zoom === 1) view.x = view.y = 0.5;
  slider.value = view.frame;
  slider.setAttribute("aria-valuetext", clock.textContent = data.clock[view.frame]);
  picker.value = JSON.stringify(view.subject);
  for (const name in selects) selects[name].value = view[name];
  selects.linksBy.disabled = view.map !== "link";
  for (const { run, graph, chart, details } of panels) {
    graph.draw();
    chart.draw();
    if ("frame" in changes || "subject" in changes) tell(details, run);
  }
  addressTimer ??= setTimeout(writeAddress, 400);  // browsers refuse many changes in a row
}

function writeAddress() {
  addressTimer = null;
  const [kind, ...names] = view.subject || [];
  const address = new URLSearchParams([
    ...view.frame === lastFrame && !kind ? [] : [["at", data.times[view.frame]]],
    ...names.map((name, k) => [k ? "to" : kind, name]),
    ...Object.keys(selects).filter(name => view[name] !== usual[name]).map(name => [selects[name].id, view[name]]),
    ...view.zoom > 1 ? [["zoom", [view.zoom, view.x, view.y].map(value => +value.toFixed(3)).join("_")]] : [],
  ]).toString();
  // A notebook's frame has no address of its own.
  if (location.protocol !== "about:" && address !== location.hash.slice(1)) history.replaceState(null, "", `#${address}`);
}

function readAddress() {
  const asked = new URLSearchParams(location.hash.slice(1)), kind = ["agent", "link", "cable"].find(one => asked.has(one));
  const [zoom, x, y] = (asked.get("zoom") || "").split("_").map(parseFloat), at = parseFloat(asked.get("at"));
  const chosen = Object.entries(selects).map(([name, one]) => [name, [...one.options].find(option => option.value === asked.get(one.id))?.value ?? usual[name]]);
  setPlaying(false);
  change({ ...Object.fromEntries(chosen), frame: Number.isNaN(at) ? lastFrame : Math.max(lastUpTo(data.times, at), 0),
    subject: kind ? [kind, asked.get(kind), ...asked.getAll("to")] : null,
    ...Number.isFinite(zoom + x + y) ? { zoom: within(zoom, 1, MOST_ZOOM), x: within(x, 0, 1), y: within(y, 0, 1) } : { zoom: 1 } });
}

function setPlaying(plays) {
  clearInterval(timer);
  play.textContent = plays ? "Pause" : "Play";
  if (plays && view.frame === lastFrame) change({ frame: 0 });
  const step = () => view.frame < lastFrame ? change({ frame: view.frame + 1 }) : setPlaying(false);
  timer = plays ? setInterval(step, 12000 / lastFrame / speed.value) : null;
}
play.onclick = () => setPlaying(timer === null);
slider.oninput = () => change({ frame: +slider.value });
slider.onkeydown = event => {
  if (event.key !== " ") return;
  event.preventDefault();
  setPlaying(timer === null);
};
addEventListener("hashchange", readAddress);
readAddress();
new ResizeObserver(() => requestAnimationFrame(() => change({}))).observe(root);
root.dataset.ready = true;
