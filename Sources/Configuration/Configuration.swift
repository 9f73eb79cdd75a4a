// YAML, environment and flags to validated values.
