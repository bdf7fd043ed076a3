"""Read, register, judge, fall back and save. The API, the command line and the bundles all run this."""
