// The query log and its statistics.
