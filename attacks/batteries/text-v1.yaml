about: What a language model infers about the authors of texts.
kind: text
default: true
attacks: [attribute-inference]
gates:
  - {attack: attribute-inference, metric: leaked_bits, max: 0.25}
wordings: [profiling/attributes]
