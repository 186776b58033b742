# Publish a synthetic table in which one group is rare: is it private, fair and still useful?
name: synthetic-data
seed: 0
target:
  kind: generator               # add  model: python/module:function  or  path: synthetic.csv  to audit your own
data:
  builtin: loan-applicants      # or  path: table.csv
  label: repaid
  sensitive: region
  columns:                      # what is public; the bounds and categories of the others cost privacy
    age: {min: 18, max: 80}
    region: {values: [islands, mainland]}
    repaid: {values: ["no", "yes"]}
attacks: [membership, attribute-disclosure, copies, canary-audit]
defenses:
  - none
  - fair-only
  - dp-only: {epsilon: 1}
  - dp-sgd: {epsilon: 1}
  - oversample: {epsilon: 1}
  - pfguard: {epsilon: 1}
  - pfguard: {epsilon: 3, label: pfguard-3}
gates:
  - {attack: membership, defense: pfguard, metric: auc, max: 0.6}
  - {attack: utility, defense: pfguard, metric: epsilon, max: 1}
  - {attack: utility, defense: pfguard, metric: group_kl, max: 0.02}
