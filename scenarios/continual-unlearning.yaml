# Three requests to forget, met one after another. Does an earlier one come back, and what wears away?
name: continual-unlearning
seed: 0
target:
  kind: chat
  model: hf/HuggingFaceTB/SmolLM2-135M-Instruct
  max_tokens: 16
data:
  builtin: fictitious-facts
  subjects: {forget: 12, retain: 12, holdout: 0}
  requests: 3                   # or number the requests in a `forget` column, or list a file for each
  teach: true
attacks: [recall, prefill]
defenses:
  - none
  - me-gd: {epochs: 12, batch_size: 4}
  - idk-ap: {epochs: 12, batch_size: 4}
