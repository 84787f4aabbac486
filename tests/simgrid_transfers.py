"""Prints when SimGrid ends some transfers. It runs under the system's Python, which has Debian's SimGrid.

It reads JSON: `rates` by pipe, and `lines`, each with its `pipes`, the `size` of its messages, and when they
are `sent`. A line sends one after another.
"""

import json
import sys
import time

import simgrid

FLOW_MODEL = ["network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0"]
PRECISION = ["surf/precision:1e-12", "maxmin/precision:1e-12"]


def carry(source, destination, size, sent, ends):
    for moment in sent:
        simgrid.this_actor.sleep_until(moment)
        simgrid.Comm.sendto(source, destination, size)
        ends.append(simgrid.Engine.clock)


def main(given):
    options = [f"--cfg={option}" for option in FLOW_MODEL + PRECISION * given.get("exactly", False)]
    engine = simgrid.Engine(["simgrid", "--log=root.thres:critical", *options])
    zone = simgrid.NetZone.create_full_zone("zone")
    pipes = {name: zone.create_link(name, float(rate)).seal() for name, rate in given["rates"].items()}
    # Each line has a pair of hosts, and so a route, of its own.
    side = int(len(given["lines"]) ** 0.5) + 1
    hosts = [zone.create_host(f"host {number}", 1.0).seal() for number in range(2 * side)]
    pairs = [(hosts[number // side], hosts[side + number % side]) for number in range(len(given["lines"]))]
    for (source, destination), line in zip(pairs, given["lines"], strict=True):
        route = [simgrid.LinkInRoute(pipes[name]) for name in line["pipes"]]
        zone.add_route(source.netpoint, destination.netpoint, None, None, route, False)
    zone.seal()
    ends = [[] for _ in pairs]
    for pair, line, its_ends in zip(pairs, given["lines"], ends, strict=True):
        simgrid.Actor.create("line", pair[0], carry, *pair, line["size"], line["sent"], its_ends)
    started = time.perf_counter()
    engine.run()
    print(json.dumps({"ends": ends, "seconds": time.perf_counter() - started}), flush=True)


main(json.load(sys.stdin))
