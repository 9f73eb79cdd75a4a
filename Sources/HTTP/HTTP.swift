// An HTTP server on the event loop.
