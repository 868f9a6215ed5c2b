"""What is stored, and how: file formats, saved progress and fingerprints."""
