"""The in-cluster agent: metrics and events from the plugin's own engine."""
