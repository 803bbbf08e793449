"""Teacher, student and prototypes."""
