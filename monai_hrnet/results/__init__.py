"""A finished registration: making one, saving it, opening it and applying it."""
