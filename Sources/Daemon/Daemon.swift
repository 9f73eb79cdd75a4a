// Wiring, reload and state on disk.
