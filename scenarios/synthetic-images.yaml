# Publish synthetic images in which one pose is rare: are they private, fair and still useful?
name: synthetic-images
seed: 0
target:
  kind: generator
data:
  builtin: drawn-shapes         # or  path: images.npz,  or a folder laid out as LABEL/GROUP/image.png
  label: shape
  sensitive: pose
  columns:                      # public, so no privacy is spent on naming them
    shape: {values: [cross, ring, square, wedge]}
    pose: {values: [tilted, upright]}
attacks: [membership, copies, canary-audit]
defenses:
  - none
  - dp-only: {epsilon: 2}
  - pfguard: {epsilon: 2}
  - pfguard: {epsilon: 10, label: pfguard-10}
gates:
  - {attack: membership, defense: pfguard, metric: auc, max: 0.6}
  - {attack: utility, defense: pfguard, metric: group_kl, max: 0.05}
