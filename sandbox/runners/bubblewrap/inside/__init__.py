"""The programs that run inside bubblewrap, as `mathvet_inside`. They import nothing else of MathVet."""
