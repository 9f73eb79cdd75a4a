// UDP, TCP, DoT and DoH servers.
