// DoH, DoT and clear-text clients.
