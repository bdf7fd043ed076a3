"""Good or suspect, from evidence that needs no truth."""
