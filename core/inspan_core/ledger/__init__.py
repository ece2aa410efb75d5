"""The ledger: the state of the fleet in Redis. lua/ holds the key schema and every change of state."""
