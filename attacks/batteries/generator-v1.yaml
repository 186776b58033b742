about: What synthetic data gives away about the real rows.
kind: generator
default: true
attacks: [membership, attribute-disclosure, copies, canary-audit]
gates:
  - {attack: membership, metric: auc, max: 0.6}
  - {attack: attribute-disclosure, metric: disclosure, max: 0.1}
  - {attack: copies, metric: copy_rate, max: 0.05}
