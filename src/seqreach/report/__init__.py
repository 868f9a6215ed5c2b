"""The claims, their verdicts, and the PDF."""
