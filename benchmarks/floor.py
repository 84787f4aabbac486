"""The floor: bare SimPy doing only the scheduling of a ring, so that rates can be given as ratios."""

import time

import simpy


def floor_rate(agents: int = 25, steps: int = 6000) -> float:
    """Updates per second, where an update is one timeout and two timeouts with an empty callback."""
    env = simpy.Environment()

    def arrive(event: simpy.Event) -> None:
        pass

    def agent():
        for _ in range(steps):
            yield env.timeout(1.0)
            env.timeout(0.0).callbacks.append(arrive)
            env.timeout(0.0).callbacks.append(arrive)

    for _ in range(agents):
        env.process(agent())
    started = time.perf_counter()
    env.run()
    return agents * steps / (time.perf_counter() - started)
