// A run's curves over time, with a band for each fault. A click or a drag on it goes to that time.
const LINES = ["#0072b2", "#d55e00"], BANDS = ["#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#999999", "#b8a900"];
const MOST_DOTS = 40;

const bandOf = (run, mark) => BANDS[run.marks.filter(one => one.spans.length).indexOf(mark) % BANDS.length];

function roundStride(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find(factor => factor * power >= rough);
}

function chartOf(parent, run) {
  const title = make(parent, "p", { class: "chart-title" });
  const svg = make(parent, "svg", { class: "chart", role: "img", "aria-label": "the curves" });
  const legend = make(parent, "div", { class: "legend" });
  const end = data.times[lastFrame] || 1, height = 180;
  let box, cursor, drawn;
  const x = time => box[0] + (box[2] - box[0]) * time / end;
  svg.onpointerdown = svg.onpointermove = event => {
    const distances = event.buttons && data.times.map(time => Math.abs(x(time) + svg.getBoundingClientRect().left - event.clientX));
    if (distances) change({ frame: distances.indexOf(least(distances)) });
  };

  function curvesOf(measure, agent) {
    const curves = measure.curves.map((curve, k) => ({ ...curve, colour: LINES[k] }));
    const points = measure.values.map((row, k) => [(measure.times || data.times)[k], row[agent]]).slice(0, measure.times ? undefined : run.lastFrame + 1);
    if (agent >= 0 && points.length > 1) curves.push({ name: `agent ${run.names[agent]}`, colour: CHOSEN, points });
    return curves;
  }

  function drawAxis(measure, curves) {
    const scaled = value => measure.isLog ? Math.log10(within(value, 1e-6, 1e30)) : value;
    const all = [...measure.alike.flatMap(other => other.curves), ...curves].flatMap(curve => curve.points)
      .map(point => point[1]).filter(value => value !== null && (measure.isLog ? value > 0 : Math.abs(value) < OVERFLOWED)).map(scaled);
    const [lowest, highest] = all.length ? [least(all), largest(all)] : [0, 1];
    const stride = measure.isLog ? Math.ceil((highest - lowest + 1) / 6) : roundStride((highest - lowest || 1) / 4);
    const low = Math.floor(lowest / stride), high = Math.max(Math.ceil(highest / stride - 0.01), low + 1);
    const y = value => box[3] - (box[3] - box[1]) * within((value / stride - low) / (high - low), 0, 1);
    for (let k = low; k <= high; k++) {
      make(svg, "line", { x1: box[0], x2: box[2], y1: y(k * stride), y2: y(k * stride), stroke: "#e4e4e4" });
      make(svg, "text", { x: box[0] - 5, y: y(k * stride) + 4, "text-anchor": "end" }, worded(measure, measure.isLog ? 10 ** (k * stride) : k * stride));
    }
    return value => y(scaled(value));
  }

  function build(measure, agent) {
    const width = parent.clientWidth || 400, curves = measure ? curvesOf(measure, agent) : [];
    box = [60, 8, width - 14, height - 24];
    svg.replaceChildren();
    legend.replaceChildren();
    set(svg, { viewBox: `0 0 ${width} ${height}`, height });
    title.textContent = curves.length ? measure.title[0].toUpperCase() + measure.title.slice(1) : "No curve has been kept of this.";
    for (const mark of run.marks) for (const [from, to] of mark.spans)
      make(svg, "rect", { class: "band", x: x(from), y: box[1], width: Math.max(x(to) - x(from), 2), height: box[3] - box[1], fill: bandOf(run, mark), opacity: 0.25 });
    const y = curves.length && drawAxis(measure, curves), [unit, size] = unitFor(end), stride = size * roundStride(end / size / Math.max(2, width / 130));
    for (let time = 0; time <= end * 1.001; time += stride)
      make(svg, "text", { x: x(time), y: height - 7, "text-anchor": x(time) > width - 40 ? "end" : "middle" }, time ? `${number(time / size, 6)} ${unit}` : data.inSeconds ? "0" : "time 0");
    for (const curve of curves) {
      const points = curve.points.filter(point => point[1] !== null).map(([time, value]) => [x(time), y(value)]), isSparse = points.length <= MOST_DOTS;
      if (points.length) make(svg, "path", { class: "curve", d: `M${points.join("L")}`, stroke: curve.colour, "stroke-width": isSparse ? 1 : 2, "stroke-dasharray": isSparse ? "2 3" : "" });
      for (const [cx, cy] of isSparse ? points : []) make(svg, "circle", { cx, cy, r: 3, fill: curve.colour });
      key(legend, curve.name, `height:0;width:1.4rem;border-top:3px solid ${curve.colour}`);
    }
    cursor = make(svg, "line", { class: "cursor", y1: box[1], y2: box[3], stroke: "#000" });
  }

  return {
    draw() {
      const now = String([view.agentsBy, agentOf(run), parent.clientWidth]);
      if (now !== drawn) build(chosenOf(run.measures, view.agentsBy), agentOf(run));
      drawn = now;
      set(cursor, { x1: x(data.times[view.frame]), x2: x(data.times[view.frame]) });
    },
  };
}
