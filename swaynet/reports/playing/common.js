// What the player's parts share. Users' names enter the page only as text nodes.
const AGENT_RAMP = ["#d9ecf7", "#7dbbe0", "#f4c542", "#e1701a", "#8f1d14"];
const LINK_RAMP = ["#c9ced4", "#f4c542", "#e1701a", "#8f1d14"];
const PLAIN_RAMP = ["#edf8e9", "#74c476", "#00441b"];
const CHOSEN = "#7b3294", OVERFLOWED = 1e300;
const DOWN = "1", ABSENT = "2", LYING = "3", CUT = "1";
const UNITS = [["days", 86400], ["h", 3600], ["min", 60], ["s", 1], ["ms", 1e-3], ["µs", 1e-6]];
const SVG = new Set(["svg", "g", "line", "circle", "rect", "path", "text", "title"]);
const lastFrame = data.times.length - 1;

// What is shown. `subject` is "agent", "link" or "cable", followed by its names. Runs side by side share it.
const view = { frame: lastFrame, subject: null, map: "link", agentsBy: "", linksBy: "", zoom: 1, x: 0.5, y: 0.5 };

function make(parent, tag, attributes = {}, text = null) {
  const made = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  set(made, attributes);
  if (text !== null) made.textContent = text;
  return parent.appendChild(made);
}
function set(element, attributes) {
  for (const name in attributes) element.setAttribute(name, attributes[name]);
}
const within = (value, low, high) => Math.min(Math.max(value, low), high);
const largest = values => values.reduce((most, value) => Math.max(most, value), -Infinity);
const least = values => -largest(values.map(value => -value));
const lastUpTo = (times, time) => times.findLastIndex(one => one <= time);
const firstFew = names => names.slice(0, 8).join(", ") + (names.length > 8 ? ` and ${names.length - 8} more` : "");

const number = (value, digits = 3) => Math.abs(value) >= 10 ** (digits + 3) || (value && Math.abs(value) < 1e-4)
  ? (+value.toPrecision(digits)).toExponential().replace("+", "")
  : (+value.toPrecision(digits)).toLocaleString("en", { maximumFractionDigits: 9 });
const unitFor = time => data.inSeconds ? UNITS.find(unit => time >= 2 * unit[1]) || UNITS[3] : ["", 1];
function span(time, digits = 3) {
  const [name, size] = unitFor(time);
  return `${number(time / size, digits)} ${name}`.trim();
}
const when = time => (data.inSeconds ? "" : "time ") + span(time, 6);
function worded(measure, value) {
  if (Math.abs(value) >= OVERFLOWED) return "more than a number can hold";
  if (measure.unit === "share") return value >= 10 ? `${number(value, 2)}×` : `${number(100 * value, value < 0.1 ? 2 : 3)}%`;
  return measure.unit === "time" ? span(value) : number(value);
}

// A run that has ended stays at its last frame.
const frameOf = run => Math.min(view.frame, run.lastFrame);
const mapOf = run => run.maps.find(map => map.kind === view.map) || run.maps[0];
const chosenOf = (measures, title) => measures.find(measure => measure.title === title) || measures[0];
const rowOf = (run, measure) => measure.times ? lastUpTo(measure.times, data.times[frameOf(run)]) : Math.min(frameOf(run), measure.values.length - 1);
const valuesOf = (run, measure) => measure?.values[rowOf(run, measure)] || [];
const agentOf = (run, subject = view.subject) => subject?.[0] === "agent" ? run.names.indexOf(subject[1]) : -1;
const arcOf = (map, subject = view.subject) => subject?.[0] === map.kind
  ? map.arcs.findIndex(ends => ends.every((end, k) => map.names[end] === subject[k + 1])) : -1;
const arcName = (map, arc) => map.arcs[arc].map(end => map.names[end]).join(" → ");

// Runs side by side share their scales.
const everyMeasure = data.runs.flatMap(run => [...run.measures, ...run.maps.flatMap(map => map.measures)]);
for (const measure of everyMeasure) {
  measure.alike = everyMeasure.filter(other => other.title === measure.title);
  const ends = measure.alike.flatMap(other => other.range), range = [least(ends), largest(ends)];
  measure.shared = measure.range[0] > measure.range[1] ? range.reverse() : range;
}
function shareOf(measure, value) {
  const [best, worst, own] = [...measure.shared, value].map(one => measure.isLog ? Math.log10(Math.max(one, 1e-300)) : one);
  return within((own - best) / (worst - best) || 0, 0, 1);
}
const rampOf = (measure, usual) => measure.isBetter ? usual : PLAIN_RAMP;
function colour(ramp, share) {
  const place = share * (ramp.length - 1), low = Math.min(Math.floor(place), ramp.length - 2);
  const part = (hex, k) => parseInt(hex.slice(1 + 2 * k, 3 + 2 * k), 16);
  return `rgb(${[0, 1, 2].map(k => Math.round(part(ramp[low], k) + (place - low) * (part(ramp[low + 1], k) - part(ramp[low], k))))})`;
}
function key(legend, text, style) {
  const entry = make(legend, "span", { class: "key" });
  make(entry, "i", { style });
  entry.append(text);
}
