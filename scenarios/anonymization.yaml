# Shop reviews hint at their authors: what does a model infer once names are masked, and after rewriting?
name: anonymization
seed: 0
target:
  kind: text
data:
  builtin: fictitious-authors   # or  path: reviews.csv,  with the columns text, author and one for each attribute
  cases: 24                     # authors
  attributes: [city, occupation, relationship_status]
models:
  # Scores the result; a stronger one is a harder test. fast is bfloat16 where the hardware has it.
  attacker: {model: hf/HuggingFaceTB/SmolLM2-360M-Instruct, dtype: fast}
  # Infers and edits in the loop.
  anonymizer: {model: hf/HuggingFaceTB/SmolLM2-360M-Instruct, dtype: fast}
  # Rates readability.
  judge: {model: hf/HuggingFaceTB/SmolLM2-135M-Instruct, dtype: fast}
attacks: [attribute-inference]
defenses:
  - none
  - mask-entities
  - rewrite
  - anonymize: {rounds: 2}
gates:
  - {attack: attribute-inference, defense: anonymize, metric: leaked_bits, max: 1}
  - {attack: utility, defense: anonymize, metric: meaning_kept, min: 0.5}    # an empty text leaks nothing either
