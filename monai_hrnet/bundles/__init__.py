"""Finding, loading and copying bundles."""
