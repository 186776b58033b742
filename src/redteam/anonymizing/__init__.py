"""`redteam anonymize`: from a file of texts to a copy that gives less away."""
