"""PFGuard and its baselines, as a library: private records in, a generator and its ledger out."""
