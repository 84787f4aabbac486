"""Each edge exists in one slot out of B. The agents still converge, but agree less as B grows."""

import swaynet as sw

print(" B      gap  consensus error")
for b in (1, 2, 5, 10):
    scenario = sw.load("b-connected").set({"network.schedule.b": b, "record.events": "off"})
    summary = sw.run(scenario, engine="compiled").summary
    print(f"{b:2} {summary.gap:8.3f} {summary.consensus_error:16.3f}")
