"""Files. The only place that knows LPS."""
