"""The prompts study: the user's own list of test prompts, beside benign ones."""
