"""The records behind the enqueue action: who holds quota, who has a seat, and who is next."""
