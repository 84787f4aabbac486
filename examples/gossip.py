"""A real gossip program: six nodes on a ring learn one number over UDP. It imports nothing of swaynet.

It opens sockets on loopback only, injects delays and loss itself, and ends after --seconds. Each node
writes JSON lines into a file of its own, which `swaynet import` reads.
"""

import argparse
import asyncio
import contextlib
import json
import random
import time
from pathlib import Path

import structlog

NAMES, MEANS = ["ams", "ber", "cph", "dub", "edi", "fra"], [4, 6, 8, 12, 14, 16]
SENSITIVITY, STEP_SIZE, WEIGHT = 0.5, 0.05, 1 / 3
COMPUTING, DELAY = 0.02, (0.004, 0.012)  # seconds


class Node(asyncio.DatagramProtocol):
    def __init__(self, index, options, file):
        self.name, self.mean, self.options = NAMES[index], MEANS[index], options
        self.peers = [NAMES[index - 1], NAMES[(index + 1) % len(NAMES)]]
        self.inbox = {peer: {} for peer in self.peers}  # values by their versions
        self.used, self.news, self.theta, self.version = {}, asyncio.Event(), 0.0, 0
        self.random = random.Random(f"{options.seed} {self.name}")
        steps = [structlog.processors.TimeStamper(), structlog.processors.JSONRenderer()]
        self.log = structlog.wrap_logger(structlog.WriteLogger(file), steps).bind(node=self.name)

    def connection_made(self, transport):
        self.transport = transport

    def datagram_received(self, data, address):
        sender, version, theta = json.loads(data)
        self.log.info("deliver", sender=sender, version=version)
        self.inbox[sender][version] = theta
        self.news.set()

    def send(self, addresses, began):
        for peer in self.peers:
            self.log.info("send", receiver=peer, version=self.version)
            is_out = self.options.outage[0] <= time.monotonic() - began < self.options.outage[1]
            loss = self.options.loss * (peer in NAMES[3:])
            if not (is_out and "ams" in (self.name, peer)) and self.random.random() >= loss:
                data = json.dumps([self.name, self.version, self.theta]).encode()
                delay = self.random.uniform(*DELAY)
                asyncio.get_running_loop().call_later(delay, self.transport.sendto, data, addresses[peer])

    def missing(self):
        return [peer for peer in self.peers if self.options.sync and self.version not in self.inbox[peer]]

    async def wait(self):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self.options.timeout):
                while self.missing():
                    self.news.clear()
                    await self.news.wait()
        if self.missing():
            self.log.info("timeout", version=self.version + 1, missing_peers=self.missing())

    def update(self, waited):
        """Mixes with this round's values in sync, and else with the newest ones that it has not used."""
        fresh = {}
        for peer, values in self.inbox.items():
            version = self.version if self.options.sync else max(values, default=-1)
            if version in values and version > self.used.get(peer, (-1,))[0]:
                fresh[peer] = version, values[version]
            self.inbox[peer] = {later: theta for later, theta in values.items() if later > version}
        self.used |= fresh
        mixed = self.used if self.options.reuse else fresh
        sample = self.random.gauss(self.mean + SENSITIVITY * self.theta, 1)
        pull = sum(WEIGHT * (theta - self.theta) for _, theta in mixed.values())
        self.theta, self.version = self.theta + pull - STEP_SIZE * (self.theta - sample), self.version + 1
        uses = {"used_peers": list(mixed), "used_versions": [version for version, _ in mixed.values()]}
        self.log.info("update", version=self.version, theta=self.theta, waited=waited, **uses)

    async def live(self, addresses, began):
        while True:
            self.send(addresses, began)
            await asyncio.sleep(COMPUTING * self.random.uniform(0.75, 1.25))
            computed = time.monotonic()
            if must_wait := bool(self.missing()):
                await self.wait()
            self.update(must_wait * (time.monotonic() - computed))


async def main(options):
    options.out.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as opened:
        files = [opened.enter_context((options.out / f"{name}.jsonl").open("w")) for name in NAMES]
        nodes, addresses = [Node(index, options, file) for index, file in enumerate(files)], {}
        for node in nodes:
            await asyncio.get_running_loop().create_datagram_endpoint(lambda own=node: own, ("127.0.0.1", 0))
            addresses[node.name] = node.transport.get_extra_info("sockname")
            opened.callback(node.transport.close)
        lives = asyncio.gather(*(node.live(addresses, time.monotonic()) for node in nodes))
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(lives, options.seconds)
        await asyncio.sleep(2 * DELAY[1])  # for what is under way
    print(f"The mean decision is {sum(node.theta for node in nodes) / len(nodes):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/gossip-logs"), help="the folder for the logs")
    parser.add_argument("--seconds", type=float, default=6)
    parser.add_argument("--sync", action="store_true", help="wait for each neighbour, or for the timeout")
    parser.add_argument("--timeout", type=float, default=0.04, help="in seconds")
    parser.add_argument("--reuse", action="store_true", help="mix with a silent neighbour's last value")
    parser.add_argument("--loss", type=float, default=0, help="on the way to dub, edi and fra")
    parser.add_argument("--outage", type=float, nargs=2, default=(0, 0), help="when ams is cut off")
    parser.add_argument("--seed", type=int, default=0)
    asyncio.run(main(parser.parse_args()))
