// List syntax, the name index, rule precedence and groups.
