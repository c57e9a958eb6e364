"""Rules checked before each step, declared or learned."""
