"""Random networks with ports and cables, described without the engine, and SimGrid's times for them."""

import functools
import itertools
import json
import subprocess
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl

import swaynet as sw

SYSTEM_PYTHON = "/usr/bin/python3"
SIZE = 8_000_000


@functools.cache
def has_simgrid():
    command = [SYSTEM_PYTHON, "-I", "-c", "import simgrid"]
    return Path(SYSTEM_PYTHON).exists() and not subprocess.run(command, capture_output=True).returncode


def by_simgrid(rates, lines, exactly=True):
    command = [SYSTEM_PYTHON, "-I", Path(__file__).with_name("simgrid_transfers.py")]
    given = json.dumps({"rates": rates, "lines": lines, "exactly": exactly})
    return json.loads(subprocess.run(command, input=given, text=True, capture_output=True, check=True).stdout)


class PipedNetwork:
    """Odd seeds have round rates and times, and so many ties. Agent i has the number `order[i]`."""

    def __init__(self, seed):
        rng, is_round = np.random.default_rng([seed, 31]), seed % 2

        def rate():
            return float(rng.choice([8e6, 16e6, 32e6]) if is_round else rng.uniform(4e6, 40e6))

        def some(owners, share):
            return {owner: rate() for owner in owners if rng.random() < share}

        self.count = count = int(rng.integers(3, 10))
        self.graph = nx.gnp_random_graph(count, rng.uniform(0.2, 0.8), seed=seed)
        nx.add_path(self.graph, range(count))
        self.arcs = [*self.graph.edges, *(edge[::-1] for edge in self.graph.edges)]
        self.cables = nx.gnp_random_graph(int(rng.integers(2, 8)), 0.3, seed=seed + 1)
        nx.add_path(self.cables, self.cables.nodes)
        for ends in self.cables.edges:
            self.cables.edges[ends].update(delay=rng.uniform(0.01, 0.05), bandwidth=2 * rate())
        self.place = rng.integers(len(self.cables), size=count).tolist()
        self.uplinks = some(range(count), 1)
        self.downlinks, self.own = some(range(count), 0.7), some(self.arcs, 0.2)
        self.compute = (rng.choice([1, 1.5, 2], count) if is_round else rng.uniform(1, 3, count)).tolist()

    def scenario(self, order=None):
        order = [*map(int, range(self.count) if order is None else order)]

        def by_number(values):
            return [values[order.index(number)] for number in range(self.count)]

        network = {
            "topology": {"edges": [[order[one], order[other]] for one, other in self.graph.edges]},
            "model_size": SIZE,
            "uplink": by_number(self.uplinks),
            "downlink": {"agents": {str(order[agent]): rate for agent, rate in self.downlinks.items()}},
            "links": [
                {"sender": order[one], "receiver": order[other], "bandwidth": rate}
                for (one, other), rate in self.own.items()
            ],
            "underlay": {
                "cables": [{"ends": [one, other], **its} for one, other, its in self.cables.edges(data=True)],
                "place": by_number(self.place),
            },
        }
        agents = {"count": self.count, "step_size": 0.1, "compute_time": by_number(self.compute)}
        return sw.load({"until": 25, "population": {"mean": 1.0}, "agents": agents, "network": network})

    @property
    def rates(self):
        rates = {f"uplink of agent {agent}": rate for agent, rate in self.uplinks.items()}
        rates |= {f"downlink of agent {agent}": rate for agent, rate in self.downlinks.items()}
        rates |= {f"link {one}→{other}": rate for (one, other), rate in self.own.items()}
        directions = self.cables.to_directed().edges(data="bandwidth")
        return rates | {f"cable {one}→{other}": rate for one, other, rate in directions}

    def pipes(self, sender, receiver):
        nodes = nx.shortest_path(self.cables, self.place[sender], self.place[receiver], "delay")
        names = [f"link {sender}→{receiver}", f"uplink of agent {sender}", f"downlink of agent {receiver}"]
        names += [f"cable {one}→{other}" for one, other in itertools.pairwise(nodes)]
        return [name for name in names if name in self.rates]


def transfers(run):
    """The delivered messages, with the times at which each `began` and `ended` its transfer."""
    began = pl.col("sent_at") + pl.col("queued")
    arrived = run.events.filter(event="deliver").with_columns(began=began, ended=began + pl.col("transfer"))
    return arrived.sort("sender", "receiver", "sent_at").collect()
