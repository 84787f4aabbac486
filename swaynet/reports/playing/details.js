// What a run's page says of the chosen agent, link or cable. The lines on a wait are those of `swaynet why`.
const DROPS = { loss: "lost", cut: "dropped at a cut", edge_down: "dropped as the edge was down",
  congestion: "dropped from a full queue", replaced: "replaced by a newer one", crashed: "dropped as one of its ends was down" };

function tell(details, run) {
  const say = (text, kind = "") => make(details, "p", { class: kind }, text), now = frameOf(run), agent = agentOf(run);
  const map = run.maps.find(one => arcOf(one) >= 0);
  details.replaceChildren();
  if (view.frame > now) say(`This run had ended at ${data.clock[now]}, and is shown as it was then.`);
  if (agent >= 0) tellOfAgent(run, agent, now, say);
  else if (map) tellOfArc(run, map, arcOf(map), now, say);
  else say(view.subject ? "That is not among what this run shows." : "Click an agent or a link, or choose one above.");
}

function tellOfAgent(run, agent, now, say) {
  const state = { [DOWN]: " is down", [ABSENT]: " is absent", [LYING]: " is lying" }[run.states[now][agent]];
  const version = run.versions && `version ${run.versions[now][agent].toLocaleString("en")}`;
  say(`${agent === run.server ? "The server" : `Agent ${run.names[agent]}`}${state || ""}${version ? `${state ? ", with" : " has"} ${version}` : ""}.`, "subject");
  for (const measure of run.measures.filter(one => !one.isAboutPipes)) {
    const value = valuesOf(run, measure)[agent], taken = measure.times?.[rowOf(run, measure)];
    const since = !measure.times && measure.values.length === 1 && run.lastFrame ? " at the run's end" : (taken ?? data.times[now]) !== data.times[now] ? `, as measured at ${when(+taken.toPrecision(4))}` : "";
    if ((value ?? null) !== null) say(`${measure.sentence.replace("{}", worded(measure, value))}${since}.`, "standing");
  }
  const [waits, ...lines] = run.answers?.[now]?.[agent] || [];
  for (const line of lines) say(line, "why");
  if (run.commands && (waits || !lines.length)) {
    const offer = say(lines.length ? "" : "To see what it was doing: ");
    make(offer, "code", { class: "command" }, run.commands[agent].join(data.times[now]));
    make(offer, "button", { type: "button", class: "copy" }, "Copy");
  }
  for (const line of run.ports[agent]) say(line, "pipe");
}

function tellOfArc(run, map, arc, now, say) {
  say(`The ${map.kind} ${arcName(map, arc)}${{ [CUT]: " is cut", [ABSENT]: " is absent" }[map.states[now][arc]] || ""}.`, "subject");
  const figures = map.measures.filter(one => !one.isAboutPipes).map(measure => [measure, valuesOf(run, measure)[arc]])
    .filter(([measure, value]) => value !== null && (measure.unit === "share" || value > 1e-8));
  const over = run.versions ? `Since ${data.clock[Math.max(map.since?.[now], 0)]}` : "Over the whole run";
  if (figures.length) say(`${over}: ${figures.map(([measure, value]) => `${measure.title} ${worded(measure, value)}`).join(", ")}.`);
  const latest = (map.messages || []).slice(Math.max(now - 20, 0), now + 1).flatMap(rows => rows.filter(row => row[0] === arc));
  if (latest.length) say("Some of its latest messages:");
  const named = name => run.hasProtocol ? name === null ? "One without a tag" : `One with the tag ${name}` : name === null ? "One" : `Version ${name}`;
  for (const [, name, sent, taken, reason, pipe] of latest.slice(-3).reverse())
    say(`${named(name)}, sent at ${when(sent)}, ${reason ? `was ${DROPS[reason] || `dropped (${reason})`}` : `arrived ${taken > 1e-8 ? `${span(taken)} later` : "at once"}`}.${pipe ? ` Its bottleneck was the ${pipe}.` : ""}`);
  for (const line of map.pipes[arc]) say(line, "pipe");
}
