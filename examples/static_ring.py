"""The paper's ring: six of the agents would diverge alone, and together they converge."""

import swaynet as sw

ring = sw.load("ring")
summary, expected = sw.run(ring).summary, sw.check(ring).expected

print(f"stable point   {summary.stable_point[0]:.2f}")
print(f"mean decision  {summary.theta_mean[0]:.2f}")
print(f"theory expects {expected.theta_mean[0]:.2f} ± {expected.deviation:.2f}")
