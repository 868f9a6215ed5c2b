"""Proofs that a token never leads by much, for any prompt. See docs/proofs.md."""
