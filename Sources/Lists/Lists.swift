// Blocklists on disk.
