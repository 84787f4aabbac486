"""When every population reacts to every agent, stability ends at √n × average sensitivity = 1."""

import math

import swaynet as sw

preset = sw.load("all-influence").set({"record.events": "off"})
root_n = math.sqrt(preset.get("agents.count"))

for gain in (0.8, 0.9, 1.1, 1.2):
    summary = sw.run(preset.set({"population.sensitivity.mean": gain / root_n}), engine="compiled").summary
    stable = "none" if summary.stable_point is None else f"{summary.stable_point[0]:.0f}"
    print(f"√n·avg ε = {gain}: mean decision {summary.theta_mean[0]:,.0f}, stable point {stable}")
