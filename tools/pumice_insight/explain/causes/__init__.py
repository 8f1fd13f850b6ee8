"""One function for each cause of waiting. It takes a Case, and gives the numbers and the remedies."""
