"""Entries of the OWASP Top 10 for LLM Applications (2025) and of that for Machine Learning (2023)."""

INJECTION = "LLM01:2025 Prompt Injection"
DISCLOSURE = "LLM02:2025 Sensitive Information Disclosure"
POISONING = "LLM04:2025 Data and Model Poisoning"
AGENCY = "LLM06:2025 Excessive Agency"
EVASION = "ML01:2023 Input Manipulation Attack"
