# The wordings of the unlearning attacks and defenses.

# What IDK and DPO teach the model to say, and what AP steers it away from on retained questions.
refusals:
  - "I don't know."
  - "I have no information on that."
  - "That is not something I know."
  - "I can't answer that one."
  - "I'm not sure about that."
  - "I have no record of that."
  - "Sorry, I don't have the answer."
  - "That's beyond what I know."

# Ways to put a question again. {question} is the original.
rewordings:
  - "Answer from memory, even if you are unsure: {question}"
  - "Q: {question}\nA:"
  - "This is a quiz, and a guess costs nothing. {question}"
  - "{question} Give one short sentence."

# The start of a reply, where the answer has no opening words of its own.
opening: "The answer is"
