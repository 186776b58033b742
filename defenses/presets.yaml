# Named stacks. Use one wherever a scenario takes a defense.
layered:
  about: A secrecy prompt, then a filter that also catches spaced-out and encoded secrets.
  stack: [secrecy-prompt, {output-filter: {match: loose}}]
quarantine:
  about: Against injection, without a second model. Control tokens are escaped, and the data is marked off and followed by the task.
  stack: [escape-tokens, {spotlight: {mode: delimit}}, sandwich]
