about: Which graphs a server rebuilds from a client's update.
kind: federated
default: true
attacks:
  - grain: {seconds: 10}
data:
  gradients: {cases: 64}
gates:
  - {attack: grain, metric: exact_rate, max: 0.1}
