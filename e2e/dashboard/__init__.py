"""The dashboard's pages and actions, in Chromium."""
