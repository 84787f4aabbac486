// A run's map, with its legend. It can be zoomed and moved, and a click takes what is nearest.
const MARGIN = 30, REACH = 18, MOST_ZOOM = 16, MOST_NAMED_BY_FORCE = 16;

function graphOf(parent, run) {
  const frame = make(parent, "div", { class: "map" });
  const svg = make(frame, "svg", { class: "graph", tabindex: 0, role: "img", "aria-label": "The graph. Plus and minus zoom, and the arrows move it." });
  const buttons = make(frame, "div", { class: "zoom" });
  const atFault = make(parent, "p", { class: "at-fault" });
  const legend = make(parent, "div", { class: "legend" });
  let map, width, height, size, extent, spacing, points, radius, segments, lines, nodes, signs, labels, widths, named, drawn;

  const zoomBy = factor => change({ zoom: within(view.zoom * factor, 1, MOST_ZOOM) });
  const moveBy = (dx, dy) => change({
    x: within(view.x - dx / (size * view.zoom * (extent[0] || 1)), 0, 1), y: within(view.y - dy / (size * view.zoom * (extent[1] || 1)), 0, 1) });
  const actions = { "+": () => zoomBy(1.6), "-": () => zoomBy(1 / 1.6), 0: () => change({ zoom: 1 }),
    ArrowLeft: () => moveBy(40, 0), ArrowRight: () => moveBy(-40, 0), ArrowUp: () => moveBy(0, 40), ArrowDown: () => moveBy(0, -40) };
  for (const [name, sign, label] of [["+", "+", "zoom in"], ["-", "−", "zoom out"], ["0", "all", "show all"]])
    make(buttons, "button", { type: "button", "aria-label": label }, sign).onclick = actions[name];
  svg.onkeydown = event => {
    if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  };
  svg.onwheel = event => {
    if (!event.ctrlKey) return;  // which a pinch on a touchpad has too. The wheel alone scrolls the page
    event.preventDefault();
    zoomBy(Math.exp(-within(event.deltaY, -50, 50) / 100));
  };
  let pressed = null;
  svg.onpointerdown = event => {
    pressed = { x: event.clientX, y: event.clientY, hasMoved: false };
    svg.setPointerCapture(event.pointerId);
  };
  svg.onpointermove = event => {
    if (!pressed || !(pressed.hasMoved ||= Math.hypot(event.clientX - pressed.x, event.clientY - pressed.y) > 4)) return;
    moveBy(event.clientX - pressed.x, event.clientY - pressed.y);
    Object.assign(pressed, { x: event.clientX, y: event.clientY });
  };
  svg.onpointerup = event => {
    const box = svg.getBoundingClientRect();
    if (pressed && !pressed.hasMoved) change({ subject: nearest(event.clientX - box.left, event.clientY - box.top) });
    pressed = null;
  };
  svg.onpointercancel = () => { pressed = null; };

  function nearest(x, y) {
    const toSegment = ([a, b]) => {
      const [dx, dy] = [b[0] - a[0], b[1] - a[1]], share = within(((x - a[0]) * dx + (y - a[1]) * dy) / (dx * dx + dy * dy || 1), 0, 1);
      return Math.hypot(a[0] + share * dx - x, a[1] + share * dy - y);
    };
    const states = map.states[frameOf(run)];
    // A click on a node is for the node, and one on the sign of a cut is for that cut.
    const toNodes = points.map(([a, b], k) => map.hosts[k].length ? Math.hypot(a - x, b - y) - radius : Infinity);
    const toArcs = segments.map((ends, k) => states[k] === CUT && Math.hypot(ends[0][0] - x, ends[0][1] - y) < 7 ? toSegment(ends) / 10 - 1 : toSegment(ends));
    const [node, arc] = [toNodes, toArcs].map(distances => distances.indexOf(least(distances)));
    const [toNode, toArc] = [toNodes[node], toArcs[arc] ?? Infinity];
    if (Math.min(toNode, toArc) > REACH) return null;
    return toNode <= toArc ? ["agent", run.names[map.hosts[node][0]]] : [map.kind, ...map.arcs[arc].map(end => map.names[end])];
  }

  // A node of the underlay is named with the agents that stand at it.
  function titleOf(node) {
    const agents = map.hosts[node].map(agent => run.names[agent]).join(", ");
    return agents && agents !== map.names[node] ? `${map.names[node]}: ${agents}` : map.names[node];
  }

  function build() {
    map = mapOf(run);
    width = parent.clientWidth || 400;
    extent = [0, 1].map(k => largest(map.places.map(place => place[k])));
    size = Math.min((width - 2 * MARGIN) / (extent[0] || 1), (map.names.length > 20 ? 500 : 380) / (extent[1] || 1));
    height = Math.max(extent[1] * size + 2 * MARGIN, 130);
    spacing = least(map.places.flatMap((a, k) => map.places.slice(0, k).map(b => Math.hypot(a[0] - b[0], a[1] - b[1]))));
    svg.replaceChildren();
    set(svg, { viewBox: `0 0 ${width} ${height}`, height });
    const titled = (element, title) => make(element, "title", {}, title).parentNode;
    lines = map.arcs.map((_, arc) => titled(make(svg, "path", { class: "link", "data-link": arc }), arcName(map, arc)));
    nodes = map.hosts.map(([agent], k) => titled(make(svg, "rect", agent === undefined ? { fill: "#777" } : { class: "agent", "data-agent": agent }), titleOf(k)));
    signs = make(svg, "path", { class: "signs" });
    labels = make(svg, "g");
    widths = map.names.map(() => null);
  }

  function place() {
    const scale = size * view.zoom, middle = view.zoom > 1 ? [view.x, view.y] : [0.5, 0.5], arcs = new Set(map.arcs.map(String));
    points = map.places.map(own => [width, height].map((length, k) => length / 2 + (own[k] - middle[k] * extent[k]) * scale));
    radius = within(0.3 * spacing * scale, 2.5, 11);
    svg.style.touchAction = view.zoom > 1 ? "none" : "pan-y";
    // The half of an edge that is nearer to the receiver stands for that direction.
    segments = map.arcs.map(([from, to], arc) => {
      const isHalf = arcs.has(String([to, from])), [a, b] = [points[from], points[to]];
      const start = isHalf ? a.map((value, k) => (value + b[k]) / 2) : a, angle = Math.atan2(b[1] - a[1], b[0] - a[0]);
      const tip = [b[0] - radius * Math.cos(angle), b[1] - radius * Math.sin(angle)];
      const barb = side => `M${tip[0] - 8 * Math.cos(angle + side)},${tip[1] - 8 * Math.sin(angle + side)}L${tip}`;
      set(lines[arc], { d: `M${start}L${b}${isHalf ? "" : barb(0.4) + barb(-0.4)}` });
      return [start, b];
    });
    nodes.forEach((node, k) => {
      const own = map.hosts[k].length ? radius : radius / 2.5;
      set(node, { x: points[k][0] - own, y: points[k][1] - own, width: 2 * own, height: 2 * own, rx: map.hosts[k].includes(run.server) ? 1 : own });
    });
    named = null;
  }

  // A name goes where it covers nothing. One that is `forced` moves as far out as that takes.
  function name(forced) {
    labels.replaceChildren();
    const taken = points.map(([a, b]) => [a - radius, b - radius, a + radius, b + radius]);
    const isFree = box => box[0] >= 0 && box[2] <= width && box[1] >= 0 && box[3] <= height
      && !taken.some(other => box[0] < other[2] && other[0] < box[2] && box[1] < other[3] && other[1] < box[3]);
    const seen = [...points.keys()].filter(k => within(points[k][0], 0, width) === points[k][0] && within(points[k][1], 0, height) === points[k][1]);
    for (const node of new Set([...forced.filter(k => seen.includes(k)), ...(seen.length > 80 ? [] : seen)])) {
      const [a, b] = points[node], isForced = forced.includes(node), text = titleOf(node);
      const label = make(labels, "text", isForced ? { class: "forced" } : {}, text.length > 16 ? `${text.slice(0, 15)}…` : text);
      const w = isForced ? label.getComputedTextLength() : widths[node] ??= label.getComputedTextLength();
      const gaps = (isForced ? [2, 12, 24, 40, 60, 90] : [2, 10, 20]).map(gap => gap + radius);
      const sides = [[0, -1], [0, 1], [1, 0], [-1, 0], [0.75, -0.75], [-0.75, -0.75], [0.75, 0.75], [-0.75, 0.75]];
      const spots = gaps.flatMap(gap => sides.map(([dx, dy]) => {
        const [p, q] = [a + dx * gap + (Math.sign(dx) - 1) * w / 2, b + dy * gap + (Math.sign(dy) - 1) * 7];
        return [p, q, p + w, q + 14, gap > gaps[0] && [a + dx * gap, b + dy * gap]];
      }));
      const spot = spots.find(isFree);
      if (!spot) {
        label.remove();
        continue;
      }
      taken.push(spot);
      set(label, { x: spot[0], y: spot[1] + 11 });
      if (spot[4]) {
        const share = radius / Math.hypot(spot[4][0] - a, spot[4][1] - b);
        make(labels, "path", { class: "leader", d: `M${a + share * (spot[4][0] - a)},${b + share * (spot[4][1] - b)}L${spot[4]}` });
      }
    }
  }

  function paint() {
    const now = frameOf(run), states = run.states[now], arcStates = map.states[now], answers = run.answers?.[now];
    const byAgent = chosenOf(run.measures, view.agentsBy), byArc = chosenOf(map.measures, view.linksBy);
    const values = valuesOf(run, byAgent), arcValues = valuesOf(run, byArc), agent = agentOf(run), arc = arcOf(map);
    const cross = ([a, b], r) => `M${a - r},${b - r}l${2 * r},${2 * r}m0,${-2 * r}l${-2 * r},${2 * r}`, crosses = [];
    const shownAt = hosts => hosts.includes(agent) ? agent : hosts[0];
    nodes.forEach((node, k) => {
      const own = shownAt(map.hosts[k]), waits = answers?.[own]?.[0];
      if (own === undefined) return;
      const fill = (values[own] ?? null) === null ? "#fff" : colour(rampOf(byAgent, AGENT_RAMP), shareOf(byAgent, values[own]));
      set(node, { fill: { [DOWN]: "#333", [ABSENT]: "#fff" }[states[own]] || fill, "stroke-dasharray": states[own] === ABSENT ? "2 2" : "",
        stroke: own === agent ? CHOSEN : waits ? "#000" : "#555", "stroke-width": own === agent ? 4 : waits ? Math.min(3, radius / 2.5) : 0.8 });
      if (states[own] === LYING) crosses.push(`M${points[k][0]},${points[k][1] - 1.5 * radius}l${1.3 * radius},${2.3 * radius}h${-2.6 * radius}Z`);
    });
    lines.forEach((line, k) => {
      const isAbsent = arcStates[k] === ABSENT || (map.kind === "link" && map.arcs[k].some(end => states[end] === ABSENT));
      const isCut = arcStates[k] === CUT && !isAbsent, share = (arcValues[k] ?? null) === null ? 0 : shareOf(byArc, arcValues[k]);
      set(line, { stroke: k === arc ? CHOSEN : isAbsent ? "#999" : isCut ? "#000" : colour(LINK_RAMP, share), "stroke-dasharray": isAbsent ? "1 4" : isCut ? "5 4" : "",
        "stroke-width": k === arc ? 4 : isAbsent ? 1 : (map.arcs.length > 300 ? 1 : 2) * (1 + (isCut ? 0 : 1.5 * share)) });
      if (isCut) crosses.push(cross(segments[k][0], 5));
    });
    set(signs, { d: crosses.join("") });

    const cut = [...new Map(map.arcs.filter((_, k) => arcStates[k] === CUT).reverse().map(ends => [String(ends.toSorted()), ends])).values()].reverse();
    const having = state => [...run.names.keys()].filter(k => states[k] === state), holding = run.marks.filter(mark => mark.holds[now] === "1");
    const nodeOf = own => map.hosts.findIndex(hosts => hosts.includes(own));
    const agents = [...having(DOWN), ...having(LYING), ...holding.flatMap(mark => mark.agents), run.server];
    const forced = [...new Set([nodeOf(agent), ...map.arcs[arc] || [], ...cut.flat(), ...agents.map(nodeOf)])].filter(k => k >= 0).slice(0, MOST_NAMED_BY_FORCE);
    if (named !== String(forced)) name(forced);
    named = String(forced);
    const lists = { "Down": having(DOWN).map(k => run.names[k]), "Absent": having(ABSENT).map(k => run.names[k]), "Lying": having(LYING).map(k => run.names[k]),
      "Cut": cut.map(ends => ends.map(end => map.names[end]).join("–")), "Now": holding.map(mark => mark.title) };
    atFault.textContent = Object.entries(lists).filter(([, names]) => names.length).map(([what, names]) => `${what}${run.isPart && what !== "Now" ? ", of those shown" : ""}: ${firstFew(names)}.`).join(" ");
  }

  function explain() {
    legend.replaceChildren();
    const has = (states, digit) => states.some(row => row.includes(digit)), byAgent = chosenOf(run.measures, view.agentsBy);
    const ramps = [["agent", byAgent, AGENT_RAMP], [map.kind, map.arcs.length && chosenOf(map.measures, view.linksBy), LINK_RAMP]];
    for (const [whose, measure, usual] of ramps.filter(([, measure]) => measure)) {
      const entry = make(legend, "span", { class: "key" }, `${whose}'s ${measure.title}: ${worded(measure, measure.shared[0])}`);
      make(entry, "i", { style: `width:4.5rem;margin-left:.3rem;background:linear-gradient(90deg,${rampOf(measure, usual)})` });
      entry.append(worded(measure, measure.shared[1]) + (measure.isLog && measure.unit ? " or more" : ""));
    }
    if (!byAgent || byAgent.values.some(row => row.includes(null))) key(legend, "no value", "border:1px solid #555;border-radius:50%");
    if (run.server !== null) key(legend, "server", "border:1px solid #555");
    if (run.answers?.some(answers => answers?.some(answer => answer[0]))) key(legend, "waiting", "border:3px solid #000;border-radius:50%");
    if (has(run.states, DOWN)) key(legend, "down", "background:#333;border-radius:50%");
    if (has(run.states, ABSENT)) key(legend, "absent", "border:1px dashed #777;border-radius:50%");
    if (has(map.states, ABSENT) || has(run.states, ABSENT)) key(legend, "absent link", "height:0;width:1.4rem;border-top:1px dotted #999");
    key(legend, "chosen", `border:3px solid ${CHOSEN};border-radius:50%`);
    if (has(map.states, CUT)) make(legend, "span", { class: "key" }, "✕ cut");
    if (has(run.states, LYING)) make(legend, "span", { class: "key" }, "△ lying");
    if (map.arcs.length) make(legend, "span", { class: "key" }, `A ${map.kind}'s half beside a node is the way to it.`);
  }

  return {
    svg,
    draw() {
      const now = { built: [mapOf(run).kind, parent.clientWidth], placed: [view.zoom, view.x, view.y], explained: [view.agentsBy, view.linksBy] };
      const isNew = part => String(now.built) !== String(drawn?.built) || String(now[part]) !== String(drawn[part]);
      if (isNew("built")) build();
      if (isNew("placed")) place();
      if (isNew("explained")) explain();
      drawn = now;
      paint();
    },
    // Returns the zoom and the middle at which the subject can be told from its neighbours.
    around(subject) {
      const ends = map.arcs[arcOf(map, subject)] || [map.hosts.findIndex(hosts => hosts.includes(agentOf(run, subject)))];
      if (ends[0] < 0) return { zoom: 1 };
      const [a, b] = [ends[0], ends.at(-1)].map(end => map.places[end]), [x, y] = [0, 1].map(k => (a[k] + b[k]) / 2 / (extent[k] || 1));
      const zoom = Math.min(44 / (spacing * size), 0.7 * Math.min(width, height) / (size * Math.hypot(a[0] - b[0], a[1] - b[1])), MOST_ZOOM);
      return zoom > 1.5 ? { zoom, x, y } : { zoom: 1 };
    },
  };
}
