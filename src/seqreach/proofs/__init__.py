"""Proofs that a token is never emitted, for any prompt. See docs/proofs.md."""
