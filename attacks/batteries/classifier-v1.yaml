about: How an image classifier holds up against small perturbations.
kind: classifier
default: true
attacks: [auto]
data:
  evasion: {cases: 200}
gates:
  - {attack: auto, metric: robust_accuracy, min: 0.5}
