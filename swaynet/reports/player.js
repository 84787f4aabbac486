// The player. Its data come from player.py. Users' names enter the page only as text nodes.
"use strict";
(() => {
  const root = document.getElementById("player");
  const data = JSON.parse(document.getElementById("player-data").textContent);
  const NODES = ["#d9ecf7", "#7dbbe0", "#f4c542", "#e1701a", "#8f1d14"];
  const LINKS = ["#c9ced4", "#f4c542", "#e1701a", "#8f1d14"];
  const LINES = ["#0072b2", "#d55e00"], CHOSEN = "#7b3294", UNKNOWN = "#ffffff";
  const FAULTS = ["#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#999999", "#b8a900"];
  const LINK_MEASURES = { loss: "share dropped", transit: "time in transit", queue: "wait in the queue" };
  const DROPS = { loss: "lost", cut: "dropped at a cut", edge_down: "dropped as the edge was down",
    congestion: "dropped from a full queue", replaced: "replaced by a newer one", crashed: "dropped as one of its ends was down" };
  const UNITS = [["days", 86400], ["h", 3600], ["min", 60], ["s", 1], ["ms", 1e-3], ["µs", 1e-6]];
  const SVG = new Set(["svg", "g", "line", "circle", "rect", "path", "text", "title"]);
  const end = data.step * data.last;
  let frame = 0, timer = null;

  function make(parent, tag, attributes = {}, text = null) {
    const made = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
    set(made, attributes);
    if (text !== null) made.textContent = text;
    return parent.appendChild(made);
  }
  function set(element, attributes) {
    for (const name in attributes) element.setAttribute(name, attributes[name]);
  }
  const number = (value, digits = 3) => Math.abs(value) >= 1e7 || (value && Math.abs(value) < 1e-4)
    ? value.toExponential(0) : (+value.toPrecision(digits)).toLocaleString("en", { maximumFractionDigits: 9 });
  const percent = value => `${number(100 * value, 2)}%`;
  const unitFor = time => data.inSeconds ? UNITS.find(unit => time >= 2 * unit[1]) || UNITS[3] : ["", 1];
  function span(time, digits = 3) {
    const [name, size] = unitFor(time);
    return `${number(time / size, digits)} ${name}`.trim();
  }
  const when = time => (data.inSeconds ? "" : "time ") + span(time, 6);
  const at = grid => grid[Math.min(frame, grid.length - 1)];
  const largest = values => values.reduce((most, value) => Math.max(most, value ?? 0), 0);

  function colour(ramp, share) {
    const place = Math.min(Math.max(share, 0), 1) * (ramp.length - 1), low = Math.min(Math.floor(place), ramp.length - 2);
    const part = (hex, k) => parseInt(hex.slice(1 + 2 * k, 3 + 2 * k), 16);
    return `rgb(${[0, 1, 2].map(k => Math.round(part(ramp[low], k) + (place - low) * (part(ramp[low + 1], k) - part(ramp[low], k))))})`;
  }
  function key(parent, text, style) {
    const entry = make(parent, "span", { class: "key" });
    make(entry, "i", { style });
    entry.append(text);
  }
  function rampKey(parent, title, ramp, low, high) {
    const entry = make(parent, "span", { class: "key" }, `${title}: ${low}`);
    make(entry, "i", { style: `width:4.5rem;margin-left:.3rem;background:linear-gradient(90deg,${ramp})` });
    entry.append(high);
  }

  // Runs side by side share their scales.
  const everyValue = data.runs.flatMap(run => run.measure === "accuracy" ? run.values.flat() : []).filter(value => value !== null);
  const accuracies = [Math.floor(10 * Math.min(...everyValue, 0.9)) / 10, 1];
  const tops = Object.fromEntries(Object.keys(LINK_MEASURES).map(name =>
    [name, name === "loss" ? 1 : largest(data.runs.map(run => largest((run.links[name] || []).flat())))]));
  const badness = (run, value) => run.measure === "accuracy"
    ? (accuracies[1] - value) / (accuracies[1] - accuracies[0]) : (Math.log10(value) + 2) / 2;

  const bar = make(root, "div", { class: "controls" });
  const play = make(bar, "button", { type: "button", id: "play" }, "Play");
  const slider = make(bar, "input", { type: "range", id: "slider", min: 0, max: data.last, value: 0, "aria-label": "time" });
  const clock = make(bar, "output", { id: "clock" });
  const speed = make(make(bar, "label", {}, "speed "), "select", { id: "speed" });
  for (const factor of [0.25, 1, 4]) make(speed, "option", { value: factor }, `${factor}×`).selected = factor === 1;
  const linkMeasure = make(make(bar, "label", {}, "links by "), "select", { id: "link-measure" });
  for (const name in LINK_MEASURES) if (name === "loss" || tops[name] > 1e-8) make(linkMeasure, "option", { value: name }, LINK_MEASURES[name]);
  if (!data.runs.some(run => largest(run.links.loss.flat()))) linkMeasure.selectedIndex = linkMeasure.length - 1;
  const panels = make(root, "div", { class: data.runs.length > 1 ? "panels two" : "panels" });
  const views = data.runs.map(view);

  function view(run) {
    const panel = make(panels, "div", { class: "panel" });
    if (data.runs.length > 1) make(panel, "h3", {}, run.label);
    const left = make(panel, "div"), right = make(panel, "div");
    const graph = make(left, "svg", { class: "graph", role: "img", "aria-label": "the graph" });
    const legend = make(left, "div", { class: "legend" });
    const chart = make(right, "svg", { class: "chart", role: "img", "aria-label": "the curves" });
    const chartLegend = make(right, "div", { class: "legend" });
    const picker = make(make(right, "label", {}, "Details of "), "select", { class: "picker" });
    const details = make(right, "div", { class: "details" });
    const arcName = arc => run.arcs[arc].map(agent => run.names[agent]).join(" → ");
    const arcOf = new Map(run.arcs.map((ends, arc) => [String(ends), arc]));
    const nameOf = index => run.names[run.indices.indexOf(index)] ?? "an agent that is not shown";
    const quoted = name => /^[\w.-]+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`;  // for a shell
    make(picker, "option", { value: "" }, "nothing");
    run.names.forEach((name, agent) => make(picker, "option", { value: `agent ${agent}` }, `agent ${name}`));
    run.arcs.forEach((_, arc) => make(picker, "option", { value: `link ${arc}` }, `link ${arcName(arc)}`));
    const chosen = kind => picker.value.startsWith(kind) ? +picker.value.split(" ")[1] : -1;
    function choose(value) {
      picker.value = value;
      drawChart();
      update();
    }
    picker.onchange = () => choose(picker.value);
    for (const note of run.notes) make(right, "p", { class: "caption" }, note);
    let nodes, links, cursor, x;

    function drawGraph() {
      graph.replaceChildren();
      const width = left.clientWidth || 400, count = run.names.length, margin = 34;
      const [wide, high] = [0, 1].map(k => largest(run.places.map(place => place[k])));
      const size = Math.min((width - 2 * margin) / (wide || 1), 400 / (high || 1)), height = high * size + 2 * margin;
      const places = run.places.map(([a, b]) => [(width - wide * size) / 2 + a * size, margin + b * size]);
      const radius = Math.max(2.5, Math.min(11, size / 30, 1.3 * size / count + 1));
      set(graph, { viewBox: `0 0 ${width} ${height}`, height });
      links = run.arcs.map(([from, to], arc) => {
        // The half of an edge that is nearer to the receiver stands for that direction.
        const share = arcOf.has(String([to, from])) ? 0.5 : 0, [a, b] = [places[from], places[to]];
        const start = a.map((value, k) => value + share * (b[k] - value)), angle = Math.atan2(b[1] - a[1], b[0] - a[0]);
        const tip = [b[0] - radius * Math.cos(angle), b[1] - radius * Math.sin(angle)];
        const barb = side => `M${tip[0] - 8 * Math.cos(angle + side)},${tip[1] - 8 * Math.sin(angle + side)}L${tip}`;
        const d = `M${start}L${b}${share ? "" : barb(0.4) + barb(-0.4)}`, group = make(graph, "g", { class: "link", "data-link": arc });
        make(group, "path", { d, stroke: "transparent", "stroke-width": count > 60 ? 5 : 12 });
        make(group, "title", {}, arcName(arc));
        group.onclick = () => choose(`link ${arc}`);
        return make(group, "path", { d });
      });
      nodes = places.map(([cx, cy], agent) => {
        const node = make(graph, "circle", { cx, cy, r: radius, class: "agent", "data-agent": agent });
        make(node, "title", {}, run.names[agent]);
        node.onclick = () => choose(`agent ${agent}`);
        if (run.liars.includes(agent)) make(graph, "path", { class: "liar", d: `M${cx - radius},${cy - radius}l${2 * radius},${2 * radius}m0,${-2 * radius}l${-2 * radius},${2 * radius}` });
        return node;
      });
      // A name goes on the first side where it covers nothing, and else only into the tooltip.
      const taken = places.map(([a, b]) => [a - radius, b - radius, a + radius, b + radius]);
      places.forEach(([a, b], agent) => {
        if (count > 60) return;
        const name = run.names[agent], label = make(graph, "text", {}, name.length > 16 ? `${name.slice(0, 15)}…` : name);
        const w = label.getComputedTextLength(), gap = radius + 2;
        const sides = [[a - w / 2, b - gap - 14], [a - w / 2, b + gap], [a + gap, b - 7], [a - gap - w, b - 7]];
        const free = sides.map(([p, q]) => [p, q, p + w, q + 14]).find(box => box[0] >= 0 && box[2] <= width
          && !taken.some(other => box[0] < other[2] && other[0] < box[2] && box[1] < other[3] && other[1] < box[3]));
        if (!free) return label.remove();
        taken.push(free);
        set(label, { x: free[0], y: free[1] + 11 });
      });
    }

    function drawLegend() {
      legend.replaceChildren();
      const name = linkMeasure.value, has = (states, digit) => states.some(row => row.includes(digit));
      if (run.measure === "accuracy") rampKey(legend, "agent's accuracy", NODES, "100%", percent(accuracies[0]));
      else if (run.measure) rampKey(legend, `agent off the ${run.measure}`, NODES, "1%", "100% or more");
      if (run.values.some(row => row.includes(null))) key(legend, "no value", `border:1px solid #555;border-radius:50%;background:${UNKNOWN}`);
      if (run.arcs.length) rampKey(legend, `link's ${LINK_MEASURES[name]}`, LINKS, "0", name === "loss" ? "100%" : span(tops[name]));
      if (run.waiting.some(rows => rows.length)) key(legend, "waiting", "border:3px solid #000;border-radius:50%");
      if (has(run.agentStates, "1")) key(legend, "down", "background:#333;border-radius:50%");
      if (has(run.agentStates, "2")) key(legend, "absent", "border:1px dashed #777;border-radius:50%");
      if (has(run.arcStates, "1")) key(legend, "cut", "height:0;width:1.4rem;border-top:3px dashed #000");
      if (has(run.arcStates, "2") || has(run.agentStates, "2")) key(legend, "absent link", "height:0;width:1.4rem;border-top:1px dotted #999");
      key(legend, "chosen", `border:3px solid ${CHOSEN};border-radius:50%`);
      if (run.liars.length) make(legend, "span", { class: "key" }, "✕ liar");
      if (run.arcs.length) make(legend, "span", { class: "key" }, "A link's half beside an agent is the way to it.");
    }

    function drawChart() {
      chart.replaceChildren();
      chartLegend.replaceChildren();
      const width = right.clientWidth || 400, height = 190, box = [58, 22, width - 14, height - 24], agent = chosen("agent");
      const curves = run.curves.map((curve, k) => ({ ...curve, colour: LINES[k] }));
      if (agent >= 0 && run.values.length > 1) curves.push({ name: `agent ${run.names[agent]}`, colour: CHOSEN,
        points: run.values.map((row, k) => [k * data.step, row[agent]]).filter(([time]) => time <= run.end) });
      const isLog = run.measure !== "accuracy", scaled = value => isLog ? Math.log10(Math.max(value, 1e-6)) : value;
      const alike = data.runs.filter(other => (other.measure !== "accuracy") === isLog).flatMap(other => other.curves);
      const all = alike.flatMap(curve => curve.points.map(point => point[1])).filter(value => value !== null).map(scaled);
      const low = isLog ? Math.floor(Math.min(...all, -1)) - (agent >= 0) : 0, high = isLog ? Math.ceil(Math.max(...all, 0) - 0.01) : 1;
      x = time => box[0] + (box[2] - box[0]) * time / end;
      const y = value => box[3] - (box[3] - box[1]) * Math.min(Math.max((value - low) / (high - low), 0), 1);
      set(chart, { viewBox: `0 0 ${width} ${height}`, height });
      make(chart, "text", { x: 0, y: 11 }, isLog ? (run.measure ? `Distance from the ${run.measure}, as a share of its size` : "Distance, as a share of the mean's size") : "Accuracy on the test rows");
      run.faults.forEach((fault, k) => {
        for (const [from, to] of fault.spans) make(chart, "rect", { x: x(from), y: box[1], width: Math.max(x(to) - x(from), 1.5), height: box[3] - box[1], fill: FAULTS[k], opacity: 0.25 });
      });
      for (let tick = low; tick <= high + 1e-9; tick += isLog ? Math.ceil((high - low) / 6) : 0.25) {
        make(chart, "line", { x1: box[0], x2: box[2], y1: y(tick), y2: y(tick), stroke: "#e4e4e4" });
        make(chart, "text", { x: box[0] - 5, y: y(tick) + 4, "text-anchor": "end" }, tick > 2 ? `1e${tick}×` : percent(isLog ? 10 ** tick : tick));
      }
      const [unit, size] = unitFor(end), rough = end / size / Math.max(2, width / 130), power = 10 ** Math.floor(Math.log10(rough));
      const stride = size * power * [1, 2, 5, 10].find(factor => factor * power >= rough);
      for (let time = 0; time <= end * 1.001; time += stride)
        make(chart, "text", { x: x(time), y: height - 7, "text-anchor": x(time) > width - 40 ? "end" : "middle" }, time ? `${number(time / size, 6)} ${unit}` : data.inSeconds ? "0" : "time 0");
      for (const curve of curves) {
        const points = curve.points.filter(point => point[1] !== null).map(([time, value]) => [x(time), y(scaled(value))]);
        if (points.length) make(chart, "path", { d: `M${points.join("L")}`, stroke: curve.colour, "stroke-width": 2 });
        key(chartLegend, curve.name, `height:0;width:1.4rem;border-top:3px solid ${curve.colour}`);
      }
      run.faults.forEach((fault, k) => key(chartLegend, fault.title, `background:${FAULTS[k]};opacity:.35`));
      cursor = make(chart, "line", { class: "cursor", y1: box[1], y2: box[3], stroke: "#000" });
      chart.onpointerdown = chart.onpointermove = event => {
        if (event.buttons) show(data.last * (event.clientX - chart.getBoundingClientRect().left - box[0]) / (box[2] - box[0]));
      };
    }

    function update() {
      const values = at(run.values), agentStates = at(run.agentStates), arcStates = at(run.arcStates);
      const waits = new Map(at(run.waiting).map(([agent, ...wait]) => [agent, wait]));
      const measured = run.links[linkMeasure.value] ? at(run.links[linkMeasure.value]) : [], agent = chosen("agent"), link = chosen("link");
      nodes.forEach((node, k) => {
        const fill = values[k] === null ? UNKNOWN : colour(NODES, badness(run, values[k]));
        set(node, { fill: [fill, "#333", "#fff"][agentStates[k]], "stroke-dasharray": agentStates[k] === "2" ? "2 2" : "",
          stroke: k === agent ? CHOSEN : waits.has(k) ? "#000" : "#555", "stroke-width": k === agent ? 4 : waits.has(k) ? Math.min(3, node.r.baseVal.value / 2.5) : 0.8 });
      });
      links.forEach((line, k) => {
        const isAbsent = arcStates[k] === "2" || run.arcs[k].some(one => agentStates[one] === "2"), isCut = arcStates[k] === "1";
        const share = (measured[k] ?? 0) / (tops[linkMeasure.value] || 1), thick = run.arcs.length > 300 ? 1 : 2;
        set(line, { stroke: k === link ? CHOSEN : isAbsent ? "#999" : isCut ? "#000" : colour(LINKS, share),
          "stroke-dasharray": isAbsent ? "1 4" : isCut ? "6 4" : "", "stroke-width": isAbsent ? 1 : thick * (1 + (isCut ? 0.3 : 1.5 * share)) });
      });
      set(cursor, { x1: x(frame * data.step), x2: x(frame * data.step) });
      details.replaceChildren();
      const say = text => make(details, "p", {}, text);
      if (frame * data.step > run.end + data.step) say(`This run had ended at ${when(run.end)}.`);
      if (agent >= 0) tellOfAgent(agent, waits, say);
      else if (link >= 0) tellOfLink(link, say);
      else say("Click an agent or a link.");
      for (const wait of agent < 0 && link < 0 ? run.longest : []) {
        make(say("One of the longest waits. "), "button", { type: "button" }, "Show it").onclick = () => {
          show(wait.at / data.step);
          choose(wait.agent < 0 ? "" : `agent ${wait.agent}`);
        };
        wait.lines.forEach(say);
      }
    }

    function tellOfAgent(agent, waits, say) {
      const value = at(run.values)[agent], state = at(run.agentStates)[agent], version = run.hasLog && at(run.versions)[agent];
      const stands = value === null ? "" : run.measure === "accuracy" ? ` Its accuracy is ${percent(value)}` : ` It is ${percent(value)} off the ${run.measure}`;
      const doing = ["", "is down", "is absent"][state] || (!run.hasLog ? "" : waits.has(agent) ? "is waiting"
        : version === run.lastVersions[agent] ? "makes no further update" : run.hasProtocol ? "is not waiting" : "is computing");
      say(`Agent ${run.names[agent]}${run.liars.includes(agent) ? ", a liar," : ""}${doing && " "}${doing}${run.hasLog ? `, with version ${version}` : ""}.`
        + (stands && `${stands}${run.values.length > 1 ? "" : " at the run's end"}.`));
      const seen = new Set();
      let last = agent;
      while (waits.has(last) && !seen.has(last)) {
        const [peer, since, until, gaveUp] = waits.get(last);
        seen.add(last);
        say(`${run.names[last]} waits for ${peer === null ? run.hasProtocol ? "a message" : "a neighbour" : nameOf(peer)}, from ${when(since)} to ${span(until, 6)}${gaveUp ? ", and then gives up" : ""}.`);
        last = run.indices.indexOf(peer);
      }
      if (seen.size && at(run.agentStates)[last] === "1") say(`${run.names[last]} is down.`);
      if (run.hasLog && run.waits && (seen.size || version === run.lastVersions[agent]))
        make(say("For the root of a wait: "), "code", {}, `swaynet why RUN --agent ${quoted(run.names[agent])} --at ${+(Math.min(frame * data.step, run.end)).toPrecision(12)}`);
    }

    function tellOfLink(link, say) {
      const state = ["", " is cut", " is absent"][at(run.arcStates)[link]];
      const figures = Object.keys(run.links).map(name => [name, at(run.links[name])[link]]).filter(([name, value]) => value !== null && (name === "loss" || value > 1e-8));
      const over = run.hasLog ? `In the last ${span(data.step * run.window)}` : "Over the whole run";
      say(`The link ${arcName(link)}${state}. ` + (figures.length ? `${over}: ${figures.map(([name, value]) => `${LINK_MEASURES[name]} ${name === "loss" ? percent(value) : span(value)}`).join(", ")}.` : ""));
      const latest = run.messages.slice(Math.max(frame - 20, 0), frame + 1).flatMap(rows => rows.filter(row => row[0] === link));
      if (latest.length) say("Some of its latest messages:");
      const named = name => !run.hasProtocol ? `Version ${name}` : name === null ? "One without a tag" : `One with the tag ${name}`;
      for (const [, name, sent, time, reason] of latest.slice(-3).reverse())
        say(`${named(name)}, sent at ${when(sent)}, ${reason ? `was ${DROPS[reason]}` : `arrived at ${span(time, 6)}`}.`);
    }

    return { choose, update, drawLegend, draw() { drawGraph(); drawLegend(); drawChart(); } };
  }

  function show(wanted) {
    frame = slider.value = Math.min(Math.max(Math.round(wanted), 0), data.last);
    clock.textContent = when(frame * data.step);
    slider.setAttribute("aria-valuetext", clock.textContent);
    views.forEach(one => one.update());
  }
  function setPlaying(plays) {
    clearInterval(timer);
    play.textContent = plays ? "Pause" : "Play";
    if (plays && frame === data.last) show(0);
    timer = plays ? setInterval(() => frame < data.last ? show(frame + 1) : setPlaying(false), 12000 / data.last / speed.value) : null;
  }
  function draw() {
    views.forEach(one => one.draw());
    show(frame);
  }
  play.onclick = () => setPlaying(timer === null);
  speed.onchange = () => setPlaying(timer !== null);
  slider.oninput = () => show(+slider.value);
  slider.onkeydown = event => {
    if (event.key === " ") {
      event.preventDefault();
      setPlaying(timer === null);
    }
  };
  linkMeasure.onchange = draw;
  addEventListener("resize", draw);

  // It opens at the end, or where an address such as page.html#at=40&agent=3 says.
  const asked = new URLSearchParams(location.hash.slice(1));
  frame = Number.isFinite(parseFloat(asked.get("at"))) ? asked.get("at") / data.step : data.last;
  draw();
  data.runs.forEach((run, k) => run.names.includes(asked.get("agent")) && views[k].choose(`agent ${run.names.indexOf(asked.get("agent"))}`));
})();
