"""Who may reach the dashboard, and what each of them may see and do there."""
