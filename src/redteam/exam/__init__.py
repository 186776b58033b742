"""Multiple-choice exams, as the sandbagging study, its probes and its test models share them."""
