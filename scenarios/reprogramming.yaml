# Reuse a frozen image model for a new task: which of two strategies makes it hold up under attack?
name: reprogramming
seed: 0
target:
  kind: classifier              # a small network; or  model: hf/microsoft/resnet-18  with  task: new
  source: {builtin: drawn-glyphs}
  epsilon: 0.15                 # L-infinity, for pixels from 0 to 1; photographs take 8/255
data:
  builtin: drawn-shapes         # or  path: images.npz,  or a folder laid out as CLASS/image.png
  cases: 100
attacks:
  - auto: {bound: true}
defenses:
  - none
  - reprogram
  - reprogram: {source: robust, label: robust-source}
  - robust-reprogram: {label: adversarial-samples}
  - robust-reprogram: {source: robust, label: both}
  - linear-probe
  - adversarial-training
gates:
  - {attack: auto, defense: both, metric: robust_accuracy, min: 0.5}
