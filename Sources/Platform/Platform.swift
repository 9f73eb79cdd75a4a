// Event loop, sockets, files, clock and signals.
